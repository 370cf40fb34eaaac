package report

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// writeLostHour writes a journal whose pair of segments from 10:00 to 11:00 UTC
// was deleted while ses_one and ses_two ran. Twenty short sessions follow, then
// an export at 12:20, and then ses_last, which a lock ends.
func writeLostHour(t *testing.T) (j *script.Journal, store string) {
	j = script.New(t, 16<<10)
	pairs := func() []string { return must.Get(filepath.Glob(filepath.Join(j.Home.Journal(), "actions", "*.seg"))) }
	one, two := j.Connect("ses_one", "/usr/bin/editor", "editor"), j.Connect("ses_two", "/usr/bin/editor", "editor")
	one.Approve("status")
	two.Approve("deploy")
	calls := 0
	fillPair := func() {
		for before := len(pairs()); len(pairs()) == before; calls++ {
			one.Call(fmt.Sprint("op_one", calls), script.Request("status", "api.example.com"))
			two.Call(fmt.Sprint("op_two", calls), script.Request("deploy", "deploy.example.com"))
			j.Seal()
		}
	}
	j.Pass(time.Hour)
	fillPair()
	j.Pass(time.Hour)
	fillPair()
	one.Call("op_after", script.Request("status", "api.example.com"))
	one.End("disconnected")
	two.End("disconnected")
	for i := range 20 {
		j.Pass(4 * time.Minute)
		s := j.Connect(fmt.Sprintf("ses_n%02d", i), "/usr/bin/editor", "editor")
		s.Approve("status")
		s.Call(fmt.Sprint("op_n", i), script.Request("status", "api.example.com"))
		s.End("disconnected")
	}
	j.Seal()
	store = t.TempDir()
	testbin.Expect(t, 0, testbin.Build(t, "cmd/sp-audit"), "export", string(j.Home), "--store", store)

	j.Pass(10 * time.Minute)
	last := j.Connect("ses_last", "/usr/bin/editor", "editor")
	last.Approve("status")
	j.Pass(10 * time.Minute)
	last.Call("op_last", script.Request("status", "api.example.com"))
	j.Record(event.Event{Type: event.VaultLock, Reason: "asked", Actor: script.Approver})
	last.End("locked")
	j.Pass(time.Hour)
	j.Record(event.Event{Type: event.VaultUnlock, Actor: script.Approver})
	j.Close()
	return j, store
}

func TestALostHour(t *testing.T) {
	j, store := writeLostHour(t)
	flags := []string{"--store", store, "--trust", j.Home.Trust()}
	p := open(t, writeReport(t, 0, string(j.Home), j.Identity, flags...))
	expectAxis := func(part string) {
		if axis := p.axis(); !strings.Contains(axis, part) {
			p.t.Errorf("the axis has no %q in: %s", part, axis)
		}
	}

	p.step("where checkpoints end", func(*testing.T) {
		p.expect("#verdict.partial h2", "no checkpoint covers its last")
		expectAxis("checkpoints end here")
		p.expect("#row-0", "checkpointed")
		line := p.markOf("accent")
		p.screenshot("coverage")
		p.do(chromedp.DragAndDropXY(line[0]+10, line[1], line[0]+100, line[1], 5))
		expectAxis("checkpoints end earlier")
		p.expect("#list .row", "ses_last", "intact only")
	})

	p.step("the last lane by keyboard, zoomed to, with its lock", func(*testing.T) {
		p.do(chromedp.Focus(chromedp.CSS("#lanes")))
		p.press(kb.End, kb.ArrowUp, kb.ArrowDown, kb.Enter)
		p.expect("#status", "5 of ", "session: ses_last", "2026-03-03 13:31:", "to 2026-03-03 13:41:")
		p.expect("#list", "vault lock", "ended")
		p.screenshot("session")
	})

	p.step("a picked row and who allowed it are in sight", func(t *testing.T) {
		at := p.markOf("completed")
		p.do(chromedp.MouseClickXY(at[0], at[1]))
		p.expectInSight("document.querySelector(`" + picked + "`)")
		p.expectInSight(`[...document.querySelectorAll("#details dd")].find((e) => e.innerText.includes("by dev"))`)
		if height := eval[int](p, `document.documentElement.scrollHeight`); height > 800 {
			t.Errorf("the page is %d pixels high", height)
		}
		p.screenshot("picked")
	})

	for _, journal := range []string{"actions", "sessions"} {
		must.OK(t, os.Remove(must.Get(filepath.Glob(filepath.Join(j.Home.Journal(), journal, "*.seg")))[1]))
	}
	p.show(writeReport(t, 1, string(j.Home), j.Identity, flags...))

	p.step("a loss is a span", func(t *testing.T) {
		p.expect("#highlights", "damage", "gaps in sessions 2")
		p.screenshot("lost")
		if len(p.find("#axis", "doubtful")) == 0 {
			t.Error("the histogram does not set unproven operations apart")
		}
		p.visit("#from=2026-03-03T10:20:00Z&to=2026-03-03T10:40:00Z")
		expectAxis("2 sessions")
		expectAxis("records are lost")
		p.expect("#list", "DAMAGE", "missing")
		at := p.markOf("lost")
		p.do(chromedp.MouseClickXY(at[0]+300, at[1]))
		p.expect("#details", "missing", "between 2026-03-03 11:00:08 to 2026-03-03 12:00:08")
		p.screenshot("inside-loss")
	})

	p.step("unproven operations are not green", func(t *testing.T) {
		p.choose("#mark", "unproven")
		if len(p.find("#axis", "completed")) > 0 {
			t.Error("the histogram has the colour of completed")
		}
	})

	p.step("a loss is no match", func(t *testing.T) {
		p.search("op_last")
		p.expect("#status", "1 of ", "that may hide more")
		if list := p.text("#list"); strings.Contains(list, "GAP") {
			t.Errorf("the gaps of other sessions are listed: %s", list)
		}
		p.press(kb.Escape)
		p.choose("#session", "ses_two")
		p.choose("#mark", "unproven")
		if list := p.text("#list"); !strings.Contains(list, "ses_two GAP") || strings.Contains(list, "ses_one") {
			t.Errorf("one session has the rows: %s", list)
		}
		p.press(kb.Escape)
		expectCountsToAgree(p)
	})

	checkSeveralLogs(p, j, store)
}
