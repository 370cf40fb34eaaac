package report

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/table"
)

// A log is a group of lanes. Its exported fields go to the script.
type log struct {
	Origin string `json:"origin"`
	// Machine is the origin of its latest successor in the report, or its own.
	Machine string `json:"machine"`
	Order   int    `json:"order"`
	Level   string `json:"level"`
	Lane    int    `json:"lane"` // the broker's
	// CoveredUntil is the time at which its checkpoints end, if it has any.
	CoveredUntil int64 `json:"coveredUntil,omitempty"`

	verdict    *evidence.Verdict
	generation int // how many successors it has
	laneOf     map[string]int
	anchors    []anchor
	findings   []*loss
	lastTime   int64
}

// A lane is a session, or a broker. Its exported fields go to the script.
type lane struct {
	Log int    `json:"log"`
	ID  string `json:"id"`
	// Key names it in an address. Unlike the id, no other lane has it.
	Key        string `json:"key"`
	Executable string `json:"executable"`
	Claim      string `json:"claim"`
	Start      int64  `json:"start,omitempty"`
	Until      int64  `json:"until,omitempty"`
	Ended      bool   `json:"ended"`

	session  *timeline.Session
	lastTime int64
}

// addLog returns the number by which rows name the log.
func (r *Report) addLog(origin string, v *evidence.Verdict) int {
	l := &log{Origin: safetext.Line(origin), verdict: v, laneOf: map[string]int{}}
	r.logs = append(r.logs, l)
	l.Lane = r.lane(len(r.logs)-1, &timeline.Row{})
	return len(r.logs) - 1
}

func (r *Report) lane(log int, row *timeline.Row) int {
	laneOf := r.logs[log].laneOf
	name := row.SessionID
	index, known := laneOf[name]
	if known && row.Session != nil && r.lanes[index].session != nil && r.lanes[index].session != row.Session {
		// A forged key record can repeat an id, and must not take over its lane.
		name = fmt.Sprint(name, "\x00", row.Session.Sequence)
		index, known = laneOf[name]
	}
	if !known {
		index = len(r.lanes)
		laneOf[name] = index
		r.lanes = append(r.lanes, &lane{Log: log, ID: safetext.Line(row.SessionID)})
	}
	if row.Session != nil {
		r.lanes[index].session = row.Session
	}
	return index
}

// finishLanes needs the reading to be over, since only then are sessions complete.
func (r *Report) finishLanes() {
	taken := map[string]bool{}
	for i, l := range r.lanes {
		l.Key = cmp.Or(l.ID, "broker")
		for taken[l.Key] {
			l.Key = fmt.Sprint(l.Key, "~", i)
		}
		taken[l.Key] = true
		s := l.session
		if s == nil {
			continue
		}
		l.Claim = safetext.Line(view.Claim(s.Claimed))
		l.Start = s.Started.UnixMilli()
		l.Ended = s.Ended != nil
		if !s.Until.IsZero() {
			l.Until = s.Until.UnixMilli()
		}
		if s.Verified != nil {
			l.Executable = safetext.Line(table.Clip(s.Verified.Executable, maxValueBytes))
		}
	}
}

// finishLogs orders the logs by machine, and a machine's by age.
func (r *Report) finishLogs() {
	successor := map[string]*log{}
	for _, l := range r.logs {
		if l.verdict.Predecessor != "" {
			successor[safetext.Line(l.verdict.Predecessor)] = l
		}
	}
	for _, l := range r.logs {
		l.Machine = l.Origin
		// Forged logs can succeed each other in a circle.
		for ; successor[l.Machine] != nil && l.generation < len(r.logs); l.generation++ {
			l.Machine = successor[l.Machine].Origin
		}
		l.placeFindings()
		if v := l.verdict; v.Covered > 0 && !v.OldestUncovered.IsZero() {
			l.CoveredUntil = v.OldestUncovered.UnixMilli()
		} else if v.Covered > 0 {
			l.CoveredUntil = l.lastTime
		}
	}
	ordered := slices.SortedStableFunc(slices.Values(r.logs), func(a, b *log) int {
		return cmp.Or(cmp.Compare(a.Machine, b.Machine), b.generation-a.generation)
	})
	for i, l := range ordered {
		l.Order = i
	}
}
