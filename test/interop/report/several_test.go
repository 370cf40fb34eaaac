package report

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// checkSeveralLogs has steps on a report of a damaged log and three sound ones.
// Two of those are one machine's, and all three have a session with the same id.
func checkSeveralLogs(p *page, damaged *script.Journal, store string) {
	audit, kits := testbin.Build(p.t, "cmd/sp-audit"), p.t.TempDir()
	must.OK(p.t, os.Link(damaged.Home.Trust(), filepath.Join(kits, "laptop.json")))
	path := filepath.Join(p.t.TempDir(), "several.html")
	args := []string{"timeline", "--identity", damaged.Identity, "--store", store, "--trust", kits, "-o", path, "--journal", string(damaged.Home)}
	for i, origin := range []chain.Origin{{Name: "z.example/old"}, {Name: "ci.example/runner"}, {Name: "build.example/new", Predecessor: "z.example/old"}} {
		j := damaged.Sibling(origin)
		j.Pass(time.Duration(1+i) * 70 * time.Minute)
		s := j.ConnectIn("/src/site", "ses_same", "/usr/bin/agent", "agent")
		s.Approve("status")
		j.Pass(20 * time.Minute)
		s.Call("op_"+filepath.Base(origin.Name), script.Request("status", "api.example.com"))
		s.End("idle")
		j.Close()
		testbin.Expect(p.t, 0, audit, "export", string(j.Home), "--store", store)
		must.OK(p.t, os.Link(j.Home.Trust(), filepath.Join(kits, filepath.Base(origin.Name)+".json")))
		args = append(args, "--journal", string(j.Home))
	}
	testbin.Expect(p.t, 1, audit, args...)
	p.show(path)

	p.step("several logs", func(t *testing.T) {
		p.expect("#verdict.broken h2", "4 logs: 1 broken, 3 valid and fully checked")
		p.expect("#verdict details", "laptop.example/spoor The chain is broken")
		p.expect(".total", "in 26 sessions")
		p.expectInSight(`document.querySelector("footer")`)
		if axis := p.axis(); !strings.Contains(axis, "26 sessions on 3 machines") {
			t.Error(axis)
		}
		p.screenshot("several")

		p.do(chromedp.Focus(chromedp.CSS("#lanes")))
		var lanes []string
		for key := kb.Home; len(lanes) < 7; key = kb.ArrowDown {
			p.press(key)
			name, _, _ := strings.Cut(strings.TrimPrefix(p.text("#lane-name"), "the broker of "), ",")
			lanes = append(lanes, name)
		}
		if want := []string{"z.example/old", "ses_same", "build.example/new", "ses_same", "ci.example/runner", "ses_same", "laptop.example/spoor"}; !slices.Equal(lanes, want) {
			t.Errorf("the lanes are %q", lanes)
		}
		p.press(kb.Home, kb.Enter)
		p.expect("#status", "8 of 145 rows · machine: build.example/new")
		p.screenshot("machine")

		p.press(kb.Escape)
		p.search("op_runner", kb.Enter)
		p.expect("#details", "by dev", "/usr/bin/agent", "/src/site", "machine ci.example/runner")
		p.screenshot("found")
		p.press(kb.Escape)
		p.choose("#session", "ses_same agent on ci.")
		p.do(chromedp.Reload())
		p.expect("#status", "4 of 145 rows")
		p.expect("#list .row", "ci.example/runner")
	})
}
