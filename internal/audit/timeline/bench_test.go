package timeline

import (
	"bufio"
	"cmp"
	"io"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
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
	read := func(query Query) func(*testing.B) {
		return func(b *testing.B) {
			out := bufio.NewWriter(io.Discard)
			for b.Loop() {
				log := must.Get(Open(b.Context(), request, query))
				must.Get(log.Read(b.Context(), identities, func(r *Row) error {
					session = cmp.Or(r.SessionID, session)
					return safetext.WriteJSON(out, query.View.JSON(r))
				}))
			}
			b.ReportMetric(float64(size)*float64(b.N)/b.Elapsed().Seconds(), "records/s")
		}
	}
	b.Run("actions", read(Query{View: Actions}))
	b.Run("one-session", read(Query{View: Timeline, Filter: Filter{Session: session}}))
}
