package timestamp_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/checkpoint/timestamp"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/verify"
)

func TestClaimsAreJudgedByTheEarliestStampOverThem(t *testing.T) {
	dir := t.TempDir()
	must.Get(synth.Write(dir, synth.Options{Records: 50}))
	visit := func(use func(*verify.Entry)) {
		must.Get(verify.Journal(t.Context(), os.DirFS(filepath.Join(dir, "journal")), verify.Options{Visit: func(e *verify.Entry) error {
			use(e)
			return nil
		}}))
	}
	var claim time.Time // record 1's
	visit(func(e *verify.Entry) {
		if e.Record.Sequence() == 1 {
			claim = time.Unix(0, e.Record.Time())
		}
	})
	stamp := func(size uint64, offset, accuracy time.Duration) timestamp.Stamp {
		return timestamp.Stamp{Size: size, Time: claim.Add(offset), Accuracy: accuracy}
	}
	const year = 8760 * time.Hour
	for name, c := range map[string]struct {
		stamps  []timestamp.Stamp
		newest  uint64
		refuted bool
	}{
		"none":                 {nil, 0, false},
		"within the tolerance": {[]timestamp.Stamp{stamp(1, -2*time.Second, 0)}, 1, false},
		"beyond it":            {[]timestamp.Stamp{stamp(1, -3*time.Second, 0)}, 1, true},
		"within the accuracy":  {[]timestamp.Stamp{stamp(1, -time.Minute, time.Minute)}, 1, false},
		"two of one size":      {[]timestamp.Stamp{stamp(1, year, 0), stamp(1, -year, 0)}, 1, true},
		"a larger and earlier": {[]timestamp.Stamp{stamp(9, -year, 0), stamp(1, year, 0)}, 9, true},
		"an unproven one":      {[]timestamp.Stamp{stamp(11, -year, 0), stamp(1, year, 0)}, 1, false},
	} {
		bounds := timestamp.NewBounds(c.stamps...)
		visit(func(e *verify.Entry) { bounds.Observe(e.Record) })
		newest, notes := bounds.Judge(10)
		if newest.Size != c.newest || strings.Contains(strings.Join(notes, "\n"), "record 1 claims") != c.refuted {
			t.Errorf("%s: %v, %q", name, newest, notes)
		}
	}
}
