package timeline

import (
	"bufio"
	"cmp"
	"io"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/cli"
	"github.com/spoor-audit/spoor/internal/evidence"
	"github.com/spoor-audit/spoor/internal/synth"
)

func must[T any](t testing.TB) func(T, error) T {
	return func(value T, err error) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func BenchmarkViews(b *testing.B) {
	dir := b.TempDir()
	size := must[uint64](b)(synth.Write(dir, synth.Options{Records: 50_000}))
	identities := []age.Identity{must[*age.X25519Identity](b)(synth.Identity(dir))}
	request := evidence.Request{Source: must[evidence.Source](b)(evidence.Locate(dir)), Offline: true}
	session := ""
	read := func(query Query) func(*testing.B) {
		return func(b *testing.B) {
			out := bufio.NewWriter(io.Discard)
			for b.Loop() {
				log := must[*Log](b)(Open(b.Context(), request, query))
				must[*Summary](b)(log.Read(b.Context(), identities, func(r *Row) error {
					session = cmp.Or(r.SessionID, session)
					return cli.WriteJSON(out, query.View.JSON(r))
				}))
			}
			b.ReportMetric(float64(size)*float64(b.N)/b.Elapsed().Seconds(), "records/s")
		}
	}
	b.Run("actions", read(Query{View: Actions}))
	b.Run("one-session", read(Query{View: Timeline, Filter: Filter{Session: session}}))
}
