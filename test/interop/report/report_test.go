package report

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

const picked = `#list [aria-selected="true"]`

func TestReadingADay(t *testing.T) {
	day := script.WriteDay(t)
	p := open(t, writeReport(t, 0, string(day.Home), day.Identity))
	step := func(name string, check func(t *testing.T)) {
		t.Run(name, func(sub *testing.T) {
			p.t = sub
			defer func() { p.t = t }()
			p.do(chromedp.Reload())
			check(sub)
		})
	}

	step("the verdict is on top", func(*testing.T) {
		p.expect("main > :first-child", "The chain is valid", "rollback: not checked")
		p.expect("#summary", "8 operations in 3 sessions", "secrets echoed 1", "replay attempts 1", "unclean stops 1", "clock steps 1")
		p.expect("#status", "25 rows")
		for _, kind := range []string{"completed", "denied", "indeterminate"} {
			p.markOf(kind)
		}
		p.expect("#row-0", "2026-03-03 10:00:00")
		p.click("#zone")
		p.expect("#row-0", "2026-03-03 09:00:00")
	})

	step("mouse", func(*testing.T) {
		p.click("#row-4")
		p.expect("#details", "op_status", `"id": 9007199254740993`, `"state": "healthy"`, "/usr/bin/editor")
		at := p.markOf("indeterminate")
		p.do(chromedp.MouseClickXY(at[0], at[1]))
		p.expect("#details", "op_restart", "adopted: taken over after a crash")
		p.do(chromedp.DragAndDropXY(at[0]-60, at[1], at[0]+60, at[1], 5))
		p.expect("#status", "7 of 25 rows")
		p.click("#reset")
		p.click(`#summary [data-flag="secret-echoed"]`)
		p.expect("#status", "1 of 25 rows")
		p.expect("#list", "secret echoed", "whoami")
	})

	step("keyboard", func(t *testing.T) {
		p.press("/", "API.example healthy", kb.Enter)
		p.expect("#status", "2 of 25 rows")
		p.press(kb.ArrowDown, kb.Enter)
		p.expect(":focus", "op_early")
		p.press(kb.Escape, kb.Escape, kb.Home, "jj")
		p.expect(picked, "connected")
		p.expect("#details", "verified executable /usr/bin/editor", `claimed name "editor"`)
		p.press("n")
		p.expect(picked, "denied", "delete")
		p.press("+++")
		p.expect("#status", "12 of 25 rows")
		p.press("0", kb.End)
		p.expect(picked, "broker stop")

		p.do(chromedp.Reload())
		var reached []string
		for range 45 {
			p.press(kb.Tab)
			id := eval[string](p, `document.activeElement.id`)
			if reached = append(reached, id); id == "kind" && !strings.Contains(p.text("#status"), "kind") {
				p.press("den")
				p.expect("#status", "1 of 25 rows", "kind: denied")
			}
		}
		for _, id := range []string{"theme", "search", "lane", "kind", "lanes", "list", "details"} {
			if !slices.Contains(reached, id) {
				t.Errorf("Tab never reaches %s: %q", id, reached)
			}
		}
	})

	step("dark", func(t *testing.T) {
		isDark := func() bool {
			return eval[int](p, `Number(getComputedStyle(document.body).backgroundColor.match(/\d+/)[0])`) < 60
		}
		light := !isDark()
		p.emulate("", "dark")
		if p.markOf("denied"); !light || !isDark() {
			t.Error("the page does not follow the system")
		}
		p.emulate("print", "dark")
		if isDark() || eval[bool](p, `document.querySelector("#filters").checkVisibility()`) {
			t.Error("the page prints dark, or with its controls")
		}
		p.emulate("", "dark")
		if p.click("#theme"); isDark() {
			t.Error("the button does not switch")
		}
	})

	step("phone", func(t *testing.T) {
		p.do(chromedp.EmulateViewport(400, 1700), chromedp.Reload())
		if width := eval[int](p, `document.documentElement.scrollWidth`); width > 400 {
			t.Errorf("the page is %d pixels wide", width)
		}
		p.screenshot("phone")
	})
}

func TestDamage(t *testing.T) {
	day := script.WriteDay(t)
	day.Edit(day.Outcome, script.Flip)
	p := open(t, writeReport(t, 1, string(day.Home), day.Identity))
	p.expect("#verdict", "The chain is broken", fmt.Sprint("first broken sequence: ", day.Outcome), "1 unreadable record")
	p.click("#row-4")
	p.expect(picked, "indeterminate", "unproven")
	p.screenshot("damaged")
	p.press("/", "no such text")
	p.expect("#list", "DAMAGE", "modified")
}

func TestMarkupStaysTextAndNothingIsRequested(t *testing.T) {
	const markup = `</script><!--<script>"'><img src=x.png onerror="document.title='owned'"><style>@import "x.css"</style>{{.}}` + "\u202e\n"
	j := script.New(t, 0)
	j.Hostile(markup)
	j.Close()
	p := open(t, writeReport(t, 0, string(j.Home), j.Identity))
	for range p.count("#list .row") {
		p.press("j")
		p.expect("#details", `<img src=x.png`, `\u202e\n`)
	}
	p.expect("#summary", `</script><!--`)
	p.click("#summary [data-credential]")
	p.expect("#status", "1 of 7 rows")
	p.screenshot("hostile")
	if p.count("img, body style, [onerror]") > 0 || p.count("script") != 2 || eval[bool](p, `/owned/.test(document.title) || /\u202e/.test(document.body.innerText)`) {
		t.Error("the markup became part of the page")
	}
	if mishaps := p.takeMishaps(); len(mishaps) > 0 {
		t.Error(mishaps)
	}

	// Were markup to get in, the policy would stop it. This also shows that the
	// test would notice.
	eval[bool](p, `new Promise((done) => {
		document.body.insertAdjacentHTML("beforeend", '<img src="x.png" onerror="document.title = 1">');
		document.querySelector("img").addEventListener("error", () => setTimeout(done, 0, true));
	})`)
	if title, mishaps := eval[string](p, `document.title`), p.takeMishaps(); title == "1" || !strings.Contains(strings.Join(mishaps, "\n"), "Content Security Policy") {
		t.Errorf("the title is %q after %q", title, mishaps)
	}
}

func TestAnEmptyReport(t *testing.T) {
	j := script.New(t, 0)
	j.Close()
	p := open(t, writeReport(t, 0, string(j.Home), j.Identity))
	p.press("jn+0", kb.Escape)
	p.expect("#status", "0 rows")
}

func openSynthetic(t *testing.T, opts synth.Options) *page {
	dir, store := t.TempDir(), t.TempDir()
	if _, err := synth.Write(dir, opts); err != nil {
		t.Fatal(err)
	}
	testbin.Expect(t, 0, testbin.Build(t, "cmd/sp-audit"), "export", dir, "--store", store)
	return open(t, writeReport(t, 0, dir, filepath.Join(dir, synth.IdentityFile), "--store", store, "--trust", filepath.Join(dir, "trust.json")))
}

func TestPrint(t *testing.T) {
	p := openSynthetic(t, synth.Options{Records: 330, Seed: 3, Pace: synth.Desk})
	p.click(`#summary [data-flag="secret-echoed"]`)
	p.press("j", kb.Escape)
	p.do(chromedp.Focus(chromedp.CSS("#list")), chromedp.Blur(chromedp.CSS("#list")))
	p.screenshot("light")
	p.emulate("", "dark")
	p.screenshot("dark")

	onScreen := p.count("#list .row")
	eval[bool](p, `addEventListener("beforeprint", () => (window.printed = document.querySelectorAll("#list .row").length)), true`)
	pdf := run(p, chromedp.PrintToPDF(chromedp.PDFPreferCSSPageSize()))
	p.keep("printed.pdf", pdf)
	p.expect("#status", fmt.Sprint(eval[int](p, `window.printed`), " rows"))
	if pages := bytes.Count(pdf, []byte("/Type /Page\n")); pages < 3 {
		t.Errorf("all rows went on %d pages", pages)
	}
	if p.count("#list .row") > 2*onScreen || p.count(`[data-theme="dark"]`) != 1 {
		t.Error("the page did not return to how it was")
	}
}

// The page stays responsive because it holds only what is in sight, which is
// what this checks. The times are logged.
func TestAHundredThousandOperations(t *testing.T) {
	p := openSynthetic(t, synth.Options{Records: 225_000})
	var operations int
	if _, err := fmt.Sscan(strings.ReplaceAll(p.text(".total"), ",", ""), &operations); err != nil || operations < 100_000 {
		t.Fatalf("%d operations, %v", operations, err)
	}
	t.Logf("%d operations loaded in %.0f ms", operations, eval[float64](p, `performance.getEntriesByType("navigation")[0].duration`))
	eval[bool](p, `for (const type of ["keydown", "input"]) {
		addEventListener(type, () => (window.began = performance.now()), true);
		addEventListener(type, () => (window.slowest = Math.max(window.slowest ?? 0, performance.now() - began)));
	}; true`)

	p.do(chromedp.Focus(chromedp.CSS("#list")))
	p.press(kb.End)
	p.expect(picked, "broker stop")
	p.press(kb.PageUp, "p", "++")
	p.screenshot("large")
	p.press("0", "/", "restart_service billing", kb.Enter, kb.End)
	p.expect("#details", "restart_service")
	p.expect("#status", " of ")
	if elements := p.count("body *"); elements > 2000 {
		t.Errorf("the page has %d elements", elements)
	}
	t.Logf("the slowest key took %.0f ms", eval[float64](p, `window.slowest`))
}
