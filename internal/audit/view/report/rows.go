package report

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/table"
)

const (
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

	logs   []*log
	lanes  []*lane
	losses []*loss
	lost   []view.Highlight
	traits view.Tally
	// toTheEnd is true if no filter will leave out any of the rows to come.
	toTheEnd bool
}

// add adds a row of a log. model.js names its fields.
func (r *Report) add(logNumber int, row *timeline.Row) error {
	if err := r.checkRoom(); err != nil {
		return err
	}
	laneNumber := r.lane(logNumber, row)
	log, lane := r.logs[logNumber], r.lanes[laneNumber]
	if !row.Time.IsZero() {
		log.lastTime = row.Time.UnixMilli()
	}
	// A "no end" has the sequence of one record, and may have the time of another.
	if !row.Time.IsZero() && row.Type != timeline.TypeNoEnd {
		log.anchors = append(log.anchors, anchor{row.Sequence, log.lastTime})
	}
	kind, flags, op := "event", view.FlagList(row), &timeline.Operation{}
	if row.IsLoss() {
		kind, flags = "loss", row.Type
		r.addLoss(row, lane)
	} else if row.Operation != nil {
		kind, op = string(row.Operation.State), row.Operation
		flags = strings.Join(append(r.countTraits(op), flags), " ")
		op.Body = table.Clip(op.Body, shownBodyBytes)
	}
	lane.lastTime = log.lastTime

	facts, lines := view.FactsOf(row), view.Lines(row)
	if op.Scope == event.ScopeSession {
		// The details have it. In each row it would keep equal calls from sharing their text.
		approval := valueOf(facts, "approval")
		lines = slices.DeleteFunc(lines, func(line string) bool { return line == approval })
	}
	texts := []string{valueOf(facts, "records"), kind, markWord(row.Mark), flags, view.Title(row), strings.Join(lines, " · "), op.Action, op.Credential, view.Host(op)}
	for _, fact := range facts {
		if !slices.Contains(timeFacts, fact.Label) {
			texts = append(texts, fact.Label, fact.Value)
		}
	}
	fields := append(make([]int64, 0, 6+len(texts)), int64(row.Sequence), log.lastTime, int64(laneNumber),
		milliseconds(&op.Time), milliseconds(op.Sent), milliseconds(op.Finished))
	for _, text := range texts {
		fields = append(fields, r.index(text))
	}
	r.rows = append(r.rows, fields)
	return nil
}

func valueOf(facts view.Facts, label string) string {
	for _, fact := range facts {
		if fact.Label == label {
			return fact.Value
		}
	}
	return ""
}

// timeFacts go to the page as numbers, so that it can show them in any zone.
var timeFacts = []string{"asked", "sent", "finished"}

func milliseconds(t *time.Time) int64 {
	if t == nil || t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// countTraits returns the flags by which the summary picks an operation that does not stand out.
func (r *Report) countTraits(op *timeline.Operation) (traits []string) {
	if op.Writes && op.State != event.StateDenied && op.State != event.StateQueued {
		traits = append(traits, "writes")
	}
	if view.HasErrorStatus(op) {
		traits = append(traits, "error-status")
	}
	if r.traits == nil {
		r.traits = view.Tally{}
	}
	for _, trait := range traits {
		r.traits[trait]++
	}
	return traits
}

func (r *Report) index(text string) int64 {
	text = safetext.Line(table.Clip(text, maxValueBytes))
	index, known := r.indexes[text]
	if !known {
		if r.indexes == nil {
			r.indexes = map[string]int64{}
		}
		index = int64(len(r.texts))
		r.indexes[text] = index
		r.texts = append(r.texts, text)
		r.textBytes += len(text)
	}
	return index
}

// data returns JSON in which <, > and & are escaped, so that it can stand in a
// script element.
func (r *Report) data() ([]byte, error) {
	r.finishLanes()
	r.finishLogs()
	return json.Marshal(map[string]any{"rows": r.rows, "texts": r.texts, "logs": r.logs, "lanes": r.lanes, "losses": r.losses, "marks": meanings})
}
