package board

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/audit/monitor"
)

const (
	// The strips show as far back as any log has runs, within these bounds.
	leastSpan = 24 * time.Hour
	mostSpan  = 14 * 24 * time.Hour
	// defaultGap is how long a job may be silent before that is drawn, without --max-age.
	defaultGap = 2 * time.Hour

	stripHeight = 20
	bandHeight  = 4
)

// An axis is the time that all strips share. One unit of their width is an hour.
type axis struct {
	start time.Time
	Hours int
	Ticks []tick
	now   time.Time
	gap   time.Duration
}

type tick struct {
	Percent float64
	Label   string
}

func newAxis(p *monitor.Pass) axis {
	end := p.Started.UTC().Truncate(time.Hour).Add(time.Hour)
	start := end.Add(-leastSpan)
	for _, r := range p.Rows {
		for hour := range r.Hours {
			if t := time.Unix(hour, 0).UTC(); t.Before(start) {
				start = t
			}
		}
	}
	span := min(end.Sub(start), mostSpan)
	a := axis{start: end.Add(-span), Hours: int(span / time.Hour), now: p.Started, gap: cmp.Or(p.MaxAge, defaultGap)}
	step, layout := 6*time.Hour, "15:04"
	if span > 2*leastSpan {
		step, layout = time.Duration(1+a.Hours/(7*24))*24*time.Hour, "Jan 2"
	}
	for t := a.start.Truncate(step).Add(step); t.Before(end); t = t.Add(step) {
		if percent := a.percent(t); percent > 4 && percent < 96 {
			a.Ticks = append(a.Ticks, tick{percent, t.Format(layout)})
		}
	}
	return a
}

func (a axis) at(t time.Time) float64 { return min(max(t.Sub(a.start).Hours(), 0), float64(a.Hours)) }

func (a axis) percent(t time.Time) float64 { return math.Round(a.at(t)/float64(a.Hours)*1e4) / 100 }

// A strip is one log's history, as SVG paths and marks.
type strip struct {
	Runs, Checkpoints string
	Gaps              []gap
	Marks             []tick
	Summary           string // for a reader who cannot see it
}

type gap struct {
	From, Width float64
	Label       string
}

func (a axis) strip(r monitor.Row) (s strip) {
	var runs, bars strings.Builder
	checkpoints := 0
	var silentSince time.Time
	if r.LastRun != nil && len(r.Hours) == 0 {
		silentSince = *r.LastRun
	}
	addGap := func(until time.Time) {
		if !silentSince.IsZero() && until.Sub(silentSince) > a.gap {
			label := fmt.Sprintf("no export from %s to %s", silentSince.UTC().Format("Jan 2 15:04"), until.UTC().Format("Jan 2 15:04 UTC"))
			s.Gaps = append(s.Gaps, gap{a.at(silentSince), a.at(until) - a.at(silentSince), label})
		}
	}
	for _, hour := range slices.Sorted(maps.Keys(r.Hours)) {
		t := time.Unix(hour, 0)
		if t.After(a.now) {
			break
		}
		addGap(t)
		silentSince = t.Add(time.Hour)
		if t.Before(a.start) {
			continue
		}
		fmt.Fprintf(&runs, "M%.0f %dh1v-%dh-1z", a.at(t), stripHeight, bandHeight)
		if n := r.Hours[hour]; n > 0 {
			checkpoints += n
			height := min(5+3*math.Log2(float64(n)), stripHeight-bandHeight-1)
			fmt.Fprintf(&bars, "M%.1f %dh.8v-%.0fh-.8z", a.at(t)+0.1, stripHeight-bandHeight-1, height)
		}
	}
	if r.Successor == "" {
		addGap(a.now)
	}
	for _, f := range r.Findings {
		s.Marks = append(s.Marks, tick{min(max(a.percent(f.Since), 0.5), 99.5), fmt.Sprintf("%s: %s", f.Harm, describe(f))})
	}
	s.Runs = runs.String()
	s.Checkpoints = bars.String()
	s.Summary = fmt.Sprintf("checkpoints: %d, gaps: %d, findings: %d", checkpoints, len(s.Gaps), len(s.Marks))
	return s
}
