package report

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

const picked = `#list [aria-selected="true"]`

func TestReadingADay(t *testing.T) {
	day := script.WriteDay(t)
	p := open(t, writeReport(t, 0, string(day.Home), day.Identity))

	p.step("the verdict is on top", func(*testing.T) {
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

	p.step("mouse", func(*testing.T) {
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

	p.step("keyboard", func(t *testing.T) {
		p.search("API.example healthy", kb.Enter)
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

		p.visit("")
		var reached []string
		for range 45 {
			p.press(kb.Tab)
			id := eval[string](p, `document.activeElement.id`)
			if reached = append(reached, id); id == "action" && !strings.Contains(p.text("#status"), "action") {
				p.press("del")
				p.expect("#status", "1 of 25 rows", "action: delete")
			}
		}
		for _, id := range []string{"theme", "search", "session", "outcome", "action", "lanes", "list", "details"} {
			if !slices.Contains(reached, id) {
				t.Errorf("Tab never reaches %s: %q", id, reached)
			}
		}
	})

	checkSearch(p, day)
	checkFilters(p)
	checkAddress(p)

	p.step("dark", func(t *testing.T) {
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

	p.step("phone", func(t *testing.T) {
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
	p.search("no such text")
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
	p.expect("#verdict.valid", "is the right log, and agrees with its checkpoints")
	p.screenshot("light")
	p.emulate("", "dark")
	p.screenshot("dark")

	onScreen := p.count("#list .row")
	eval[bool](p, `addEventListener("beforeprint", () => (window.printed = document.querySelectorAll("#list .row").length)), true`)
	eval[string](p, `document.querySelector(".row.head").style.background = "#f0f"`)
	pdf := run(p, chromedp.PrintToPDF(chromedp.PDFPreferCSSPageSize()))
	p.keep("printed.pdf", pdf)
	p.expect("#status", fmt.Sprint(eval[int](p, `window.printed`), " rows"))
	if pages := bytes.Count(pdf, []byte("/Type /Page\n")); pages < 3 {
		t.Errorf("all rows went on %d pages", pages)
	}
	if headed, pages := pagesWith(t, pdf, "1 0 1 rg"), bytes.Count(pdf, []byte("/Type /Page\n")); headed < pages-1 {
		t.Errorf("%d of %d pages have the column heads", headed, pages)
	}
	if p.count("#list .row") > 2*onScreen || p.count(`[data-theme="dark"]`) != 1 {
		t.Error("the page did not return to how it was")
	}
}

// pagesWith counts the pages of a PDF that have an instruction.
func pagesWith(t *testing.T, pdf []byte, instruction string) (pages int) {
	for _, stream := range bytes.Split(pdf, []byte(" stream\n"))[1:] {
		r, err := zlib.NewReader(bytes.NewReader(stream))
		if err != nil {
			continue // not every stream is compressed
		}
		content, err := io.ReadAll(r)
		must.OK(t, err)
		if bytes.Contains(content, []byte(instruction)) {
			pages++
		}
	}
	return pages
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
	p.press("0")
	p.search()

	// Letters that come without a pause start no search.
	before := p.text("#status")
	if during := eval[string](p, `(() => {
		for (const letter of "restart_service") document.execCommand("insertText", false, letter);
		return document.querySelector("#status").innerText;
	})()`); during != before {
		t.Errorf("while typing, the status became %q", during)
	}
	p.await(`document.querySelector("#status").innerText.includes("search: restart_service")`)
	began := time.Now()
	p.press(" billing staging", kb.Enter)
	t.Logf("typing two more words and finding them took %v", time.Since(began))
	p.press(kb.End)
	p.expect("#details", "restart_service")
	p.expect("#status", " of ")
	if elements := p.count("body *"); elements > 2000 {
		t.Errorf("the page has %d elements", elements)
	}
	p.expect("#session", "more, which the search finds")
	t.Logf("the slowest key took %.0f ms", eval[float64](p, `window.slowest`))
}
