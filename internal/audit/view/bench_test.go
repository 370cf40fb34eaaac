package view

import (
	"bufio"
	"cmp"
	"io"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

func BenchmarkViews(b *testing.B) {
	dir := b.TempDir()
	size := must.Get(synth.Write(dir, synth.Options{Records: 50_000}))
	identities := []age.Identity{must.Get(synth.Identity(dir))}
	request := evidence.Request{Source: must.Get(evidence.Locate(dir)), Offline: true}
	session := ""
	read := func(query timeline.Query) func(*testing.B) {
		return func(b *testing.B) {
			out := bufio.NewWriter(io.Discard)
			for b.Loop() {
				log := must.Get(timeline.Open(b.Context(), request, query))
				for r, err := range log.Rows(b.Context(), identities) {
					must.OK(b, err)
					session = cmp.Or(r.SessionID, session)
					must.OK(b, safetext.WriteJSON(out, rowJSON(query.View, r)))
				}
			}
			b.ReportMetric(float64(size)*float64(b.N)/b.Elapsed().Seconds(), "records/s")
		}
	}
	b.Run("actions", read(timeline.Query{View: timeline.Actions}))
	b.Run("one-session", read(timeline.Query{View: timeline.Timeline, Filter: timeline.Filter{Session: session}}))
}
