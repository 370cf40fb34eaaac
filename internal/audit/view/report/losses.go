package report

import (
	"cmp"
	"slices"
	"sort"

	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/audit/view"
)

// A loss is the time in which a row's lost records may lie, in milliseconds.
// An end is 0 if no row bounds it.
type loss struct {
	Row  int   `json:"row"`
	From int64 `json:"from"`
	To   int64 `json:"to"`

	// first and last are the sequences of a finding, whose times are found last.
	first, last uint64
}

// An anchor ties a sequence to a time.
type anchor struct {
	sequence uint64
	time     int64
}

// lossHighlights stand before all the others. A loss's flag is its type.
var lossHighlights = []view.Highlight{
	{Flag: timeline.TypeDamage, Title: "damage", Grave: true},
	{Flag: timeline.TypeGap, Title: "gaps in sessions", Grave: true},
	{Flag: timeline.TypeUnreadable, Title: "unreadable records", Grave: true},
}

// addLoss notes the row that is about to be added.
func (r *Report) addLoss(row *timeline.Row, lane *lane) {
	log := r.logs[lane.Log]
	l := &loss{Row: len(r.rows), From: log.lastTime, To: log.lastTime}
	switch row.Type {
	case timeline.TypeDamage:
		l.first, l.last = row.Finding.Sequence, row.Finding.Through
		log.findings = append(log.findings, l)
	case timeline.TypeGap:
		l.From = min(lane.lastTime, l.To)
	}
	r.losses = append(r.losses, l)

	if r.lost == nil {
		r.lost = slices.Clone(lossHighlights)
	}
	h := &r.lost[slices.IndexFunc(r.lost, func(h view.Highlight) bool { return string(h.Flag) == row.Type })]
	h.Count++
	if len(r.logs) > 1 {
		if h.Kinds == nil {
			h.Kinds = view.Tally{}
		}
		h.Kinds[row.Origin]++
	}
	const examples = 4
	if h.Count <= examples {
		h.First = append(h.First, row.Sequence)
	}
}

// placeFindings puts each finding between the nearest rows that it leaves alone.
func (l *log) placeFindings() {
	slices.SortFunc(l.anchors, func(a, b anchor) int { return cmp.Compare(a.sequence, b.sequence) })
	for _, f := range l.findings {
		f.From, f.To = 0, 0
		if i := sort.Search(len(l.anchors), func(i int) bool { return l.anchors[i].sequence >= f.first }); i > 0 {
			f.From = l.anchors[i-1].time
		}
		if i := sort.Search(len(l.anchors), func(i int) bool { return l.anchors[i].sequence > f.last }); i < len(l.anchors) {
			f.To = l.anchors[i].time
		}
		if f.To != 0 && f.To < f.From {
			f.From, f.To = f.To, f.From // the clock went back
		}
	}
}

func (r *Report) highlights(s *view.Summary) []view.Highlight {
	found := slices.DeleteFunc(slices.Clone(r.lost), func(h view.Highlight) bool { return h.Count == 0 })
	return append(found, s.Highlights()...)
}
