package report

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/table"
)

// Limits of a report, above which a browser would struggle.
const (
	maxRows      = 300_000
	maxTextBytes = 256 << 20
	// maxValueBytes bounds one value. 'show' prints it whole.
	maxValueBytes  = 8 << 10
	shownBodyBytes = 2 << 10
)

// A Report collects rows. The zero value is empty.
type Report struct {
	rows [][]int64
	// Rows refer to their text by index, so that what repeats is stored once,
	// and a search looks at it once.
	texts     []string
	indexes   map[string]int64
	textBytes int

	lanes    []lane
	laneOf   map[string]int64
	lastTime int64
}

type lane struct {
	id      string
	session *timeline.Session
}

// Add adds a row. model.js names its fields.
func (r *Report) Add(row *timeline.Row) error {
	if len(r.rows) == maxRows || r.textBytes > maxTextBytes {
		return hint.With(fmt.Errorf("a report holds at most %d rows and %d MiB of text", maxRows, maxTextBytes>>20),
			"narrow it with --since, --until or --session, or use --format json")
	}
	if !row.Time.IsZero() {
		r.lastTime = row.Time.UnixMilli()
	}
	kind, op := "event", &timeline.Operation{}
	if row.IsLoss() {
		kind = "loss"
	} else if row.Operation != nil {
		kind, op = string(row.Operation.State), row.Operation
		op.Body = table.Clip(op.Body, shownBodyBytes)
	}
	facts := view.FactsOf(row)
	fields := append(make([]int64, 0, 11+2*len(facts)), int64(row.Sequence), r.lastTime, r.lane(row))
	for _, text := range []string{kind, view.Word(row.Mark), view.FlagList(row), view.Title(row), strings.Join(view.Lines(row), " · "), op.Action, op.Credential, view.Host(op)} {
		fields = append(fields, r.index(text))
	}
	for _, fact := range facts {
		fields = append(fields, r.index(fact.Label), r.index(fact.Value))
	}
	r.rows = append(r.rows, fields)
	return nil
}

func (r *Report) index(text string) int64 {
	text = safetext.Line(table.Clip(text, maxValueBytes))
	index, known := r.indexes[text]
	if !known {
		if r.indexes == nil {
			r.indexes = map[string]int64{}
		}
		index = int64(len(r.texts))
		r.indexes[text], r.texts, r.textBytes = index, append(r.texts, text), r.textBytes+len(text)
	}
	return index
}

func (r *Report) lane(row *timeline.Row) int64 {
	name := row.SessionID
	index, known := r.laneOf[name]
	if known && row.Session != nil && r.lanes[index].session != nil && r.lanes[index].session != row.Session {
		// A forged key record can repeat an id, and must not take over its lane.
		name = fmt.Sprint(name, "\x00", row.Session.Sequence)
		index, known = r.laneOf[name]
	}
	if !known {
		if r.laneOf == nil {
			r.laneOf = map[string]int64{}
		}
		index = int64(len(r.lanes))
		r.laneOf[name], r.lanes = index, append(r.lanes, lane{id: row.SessionID})
	}
	if row.Session != nil {
		r.lanes[index].session = row.Session
	}
	return index
}

// data returns JSON in which <, > and & are escaped, so that it can stand in a
// script element.
func (r *Report) data() ([]byte, error) {
	lanes := make([]map[string]any, len(r.lanes))
	for i, l := range r.lanes {
		lanes[i] = map[string]any{"id": safetext.Line(l.id), "executable": "", "claim": ""}
		s := l.session
		if s == nil {
			continue
		}
		lanes[i]["claim"], lanes[i]["start"], lanes[i]["ended"] = safetext.Line(view.Claim(s.Claimed)), s.Started.UnixMilli(), s.Ended != nil
		if !s.Until.IsZero() {
			lanes[i]["until"] = s.Until.UnixMilli()
		}
		if s.Verified != nil {
			lanes[i]["executable"] = safetext.Line(table.Clip(s.Verified.Executable, maxValueBytes))
		}
	}
	return json.Marshal(map[string]any{"rows": r.rows, "texts": r.texts, "lanes": lanes, "marks": view.Meanings})
}
