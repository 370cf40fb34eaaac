package verify_test

import (
	"io/fs"
	"maps"
	"slices"
	"testing"
	"testing/fstest"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/forge"
	"github.com/spoor-audit/spoor/verify"
)

// A jumpingFS shows one state of a folder for some calls, and then a later one.
type jumpingFS struct {
	before, after fstest.MapFS
	callsLeft     int
}

func (f *jumpingFS) Open(name string) (fs.File, error) {
	if f.callsLeft--; f.callsLeft < 0 {
		return f.after.Open(name)
	}
	return f.before.Open(name)
}

// checkJumps lets the writer take up to reach steps between any two calls of
// the verifier's.
func checkJumps(t *testing.T, states []*forge.Log, reach int) {
	t.Helper()
	for i, before := range states {
		for j, after := range states[i+1 : min(i+1+reach, len(states))] {
			for calls := 1; ; calls++ {
				fsys := &jumpingFS{before.FS(), after.FS(), calls}
				result, err := verify.Journal(t.Context(), fsys, verify.Options{})
				if err != nil || !result.Valid() {
					t.Fatalf("from state %d to %d after %d calls: %+v, %v", i, i+1+j, calls, result, err)
				}
				if fsys.callsLeft >= 0 {
					break
				}
			}
		}
	}
}

// rotation returns the states of a journal from just before a new pair's first
// file appears, and the number of them in which that pair has no record.
func rotation(t *testing.T) (states []*forge.Log, torn int) {
	t.Helper()
	states = forge.History(sample().New, 11)
	first := slices.IndexFunc(states, func(l *forge.Log) bool { return len(l.Files) > len(states[0].Files) })
	if first < 0 {
		t.Fatal("the writer did not rotate")
	}
	states = states[first-1:]
	return states, slices.IndexFunc(states, func(l *forge.Log) bool { return l.Size() > states[0].Size() })
}

func TestRotationDuringTheRun(t *testing.T) {
	states, torn := rotation(t)
	checkJumps(t, states[:torn+2], torn+1)
}

func TestRecoveryDuringTheRun(t *testing.T) {
	states, torn := rotation(t)
	for _, crashed := range []*forge.Log{states[1], states[torn-1]} {
		checkJumps(t, forge.History(crashed, 0)[:5], 4)
	}
}

func TestJournalAppearsDuringTheRun(t *testing.T) {
	result, err := verify.Journal(t.Context(), &jumpingFS{nil, sample().New.FS(), 1}, verify.Options{})
	if err != nil || !result.Valid() {
		t.Errorf("got %+v, %v", result, err)
	}
}

// Only the head that stood for a moment between the last two seals may pass
// for a crash.
func TestNoOlderHeadPassesAfterShutdown(t *testing.T) {
	for name, states := range map[string][]*forge.Log{
		"idle":    forge.History(sample().Stopped, 0),
		"working": forge.History(sample().Stopped, 2),
	} {
		final := states[len(states)-1]
		for _, older := range states {
			log := &forge.Log{Files: maps.Clone(final.Files)}
			log.Files[chain.HeadPath] = older.Files[chain.HeadPath]
			shuttingDown := older.Head().Size > states[0].Size() && older.Head().Span == final.Head().Span
			if !shuttingDown && check(t, log, verify.Options{}).Valid() {
				t.Errorf("%s: the head of size %d passes for %d records", name, older.Head().Size, final.Size())
			}
		}
	}
}
