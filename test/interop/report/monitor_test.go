package report

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// A fleetLog is a journal with no events, whose exports can be dated.
type fleetLog struct {
	t           *testing.T
	home, store string
	opts        export.Options
}

func newFleetLog(t *testing.T, dir, origin string, enrolled bool) *fleetLog {
	l := &fleetLog{t: t, home: t.TempDir(), store: filepath.Join(dir, "store")}
	must.OK(t, must.Get(chain.Create(chain.Dir(l.home), origin, "", chain.Options{})).Close())
	l.opts = export.Options{Journal: os.DirFS(filepath.Join(l.home, chain.JournalPath)), Stores: []export.Store{folder.New(l.store)}, Mirror: true}
	_, first, err := chain.ReadOrigin(l.opts.Journal)
	must.OK(t, err)
	keyFile, key, err := checkpoint.GenerateKey(origin)
	l.opts.Signer = must.Get(checkpoint.ParseKey(must.Get(keyFile, err)))
	l.opts.Trust = &checkpoint.Trust{Origin: origin, FirstDigest: first, Keys: []string{key}}
	if enrolled {
		must.OK(t, os.WriteFile(filepath.Join(dir, "fleet", first.String()+".json"), must.Get(l.opts.Trust.Encode()), 0o600))
	}
	return l
}

// run exports in each hour from so many ago to so many, with new records in some.
func (l *fleetLog) run(from, until int) *fleetLog {
	for hours := from; hours >= until; hours-- {
		when := time.Now().Add(-time.Duration(hours) * time.Hour)
		for range max(0, (hours*7+len(l.opts.Trust.Origin))%6-3) + 1 {
			if (hours+len(l.opts.Trust.Origin))%24 < 9 {
				must.OK(l.t, must.Get(chain.Open(chain.Dir(l.home), chain.Options{})).Close())
			}
			l.opts.Now = func() time.Time { return when }
			if shipped := must.Get(export.Run(l.t.Context(), l.opts)).Stores[0]; shipped.Added {
				must.OK(l.t, os.Chtimes(filepath.Join(l.store, shipped.Name), when, when))
			}
		}
	}
	return l
}

func TestTheMonitorsPage(t *testing.T) {
	dir := t.TempDir()
	must.OK(t, os.Mkdir(filepath.Join(dir, "fleet"), 0o700))
	newFleetLog(t, dir, "example.com/build-1", true).run(60, 0)
	newFleetLog(t, dir, "example.com/laptop-001", true).run(60, 47).run(33, 23).run(9, 0)
	newFleetLog(t, dir, "example.com/build-2", true).run(60, 17)
	newFleetLog(t, dir, "example.com/new-hire", false).run(5, 0)
	hurt := newFleetLog(t, dir, "example.com/deploy", true).run(60, 30)
	old := t.TempDir()
	must.OK(t, os.CopyFS(old, os.DirFS(hurt.home)))
	hurt.run(29, 8)
	hurt.opts.Journal = os.DirFS(filepath.Join(old, chain.JournalPath))
	hurt.run(7, 7)
	newFleetLog(t, dir, "example.com/staging", true).run(40, 0)
	must.OK(t, os.Remove(must.Get(filepath.Glob(filepath.Join(dir, "store", "*staging*", "pieces", "0*")))[5]))

	path := filepath.Join(dir, "fleet.html")
	write := func() {
		testbin.Expect(t, 1, testbin.Build(t, "cmd/sp-audit"), "monitor", "--store", filepath.Join(dir, "store"), "--trust", filepath.Join(dir, "fleet"),
			"--state", filepath.Join(dir, "state"), "--max-age", "3h", "-o", path)
	}
	write()
	write()
	p := open(t, path)
	p.do(chromedp.EmulateViewport(1280, 620))
	p.expect("#verdict", "in 2 of 6 logs", "1 erased", "1 alarm", "1 unenrolled", "1 stale", "2 ok")
	states := eval[[]string](p, `[...document.querySelectorAll("details")].map((row) => row.dataset.state)`)
	if !slices.Equal(states, []string{"erased", "alarm", "unenrolled", "stale", "ok", "ok"}) {
		t.Errorf("the rows are %v", states)
	}
	// Where things lie on a strip, as shares of its width.
	spans := func(row int, selector string) [][2]float64 {
		return eval[[][2]float64](p, `(() => {
			const strip = document.querySelectorAll(".strip")[%d], box = strip.getBoundingClientRect();
			return [...strip.querySelectorAll(%q)].map((part) => part.getBoundingClientRect()).map((r) => [(r.left - box.left) / box.width, (r.right - box.left) / box.width]);
		})()`, row, selector)
	}
	near := func(share float64, hoursAgo int) bool {
		off := (1-share)*61 - float64(hoursAgo)
		return off > -2 && off < 2
	}
	if marks := spans(1, ".mark"); len(marks) != 1 || !near((marks[0][0]+marks[0][1])/2, 7) {
		t.Errorf("the alarm is at %v", marks)
	}
	if gaps := spans(3, ".gap"); len(gaps) != 1 || !near(gaps[0][0], 17) || !near(gaps[0][1], 0) {
		t.Errorf("the dead job's gaps are %v", gaps)
	}
	if steady, laptop, bars := spans(4, ".gap"), spans(5, ".gap"), spans(4, ".checkpoints"); len(steady) != 0 || len(laptop) != 2 || bars[0][1]-bars[0][0] < 0.5 {
		t.Errorf("gaps: %v and %v; checkpoints: %v", steady, laptop, bars)
	}
	p.click(`[data-state="alarm"] summary`)
	p.expect(`[data-state="alarm"]`, "the machine's export found rolled-back", "sp-audit acknowledge")
	eval[string](p, `document.querySelector("h1 span").textContent = "s3://audit/spoor"`) // for the manual's picture
	p.screenshot("monitor")
	p.emulate("screen", "dark")
	p.screenshot("monitor-dark")

	const hostile = `<img/src=x/onerror=alert(1)>"'</span><script>alert(1)</script>`
	newFleetLog(t, dir, hostile, true).run(0, 0)
	write()
	p.do(chromedp.Navigate("file://"+path), chromedp.EmulateViewport(420, 800))
	p.expect("#logs", hostile)
	if p.count("img, script") > 0 || eval[bool](p, "document.documentElement.scrollWidth > innerWidth") {
		t.Error("an origin became markup, or the page is wider than a phone")
	}
	p.screenshot("monitor-narrow")
}
