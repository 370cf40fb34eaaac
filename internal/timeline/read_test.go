package timeline

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"pgregory.net/rapid"

	"github.com/spoor-audit/spoor/internal/e2e/script"
	"github.com/spoor-audit/spoor/internal/evidence"
	"github.com/spoor-audit/spoor/internal/wire"
)

func open(t testing.TB, j *script.Journal, view View) (*Log, []age.Identity) {
	identities := must[[]age.Identity](t)(age.ParseIdentities(strings.NewReader(string(must[[]byte](t)(os.ReadFile(j.Identity))))))
	request := evidence.Request{Source: must[evidence.Source](t)(evidence.Locate(string(j.Home))), Offline: true}
	return must[*Log](t)(Open(t.Context(), request, Query{View: view})), identities
}

func operationIDs(t testing.TB, log *Log, identities []age.Identity) (ids []string, err error) {
	_, err = log.Read(t.Context(), identities, func(r *Row) error {
		ids = append(ids, r.Operation.ID)
		return nil
	})
	return ids, err
}

func TestASecondPassShowsOnlyWhatWasVerified(t *testing.T) {
	noise := make([]byte, 1<<20)
	rand.Read(noise)
	body := string(must[[]byte](t)(json.Marshal(noise)))
	j := script.New(t, 0)
	s := j.Connect("ses_a", "/a", "a")
	var all []string
	var outcomes []uint64
	for i := range maxHeldBytes>>20 + 2 {
		all = append(all, fmt.Sprint("op_", i))
		s.Intend(all[i], script.Request("status", "a"))
		outcomes = append(outcomes, s.Complete(all[i], body))
	}
	j.Seal()
	log, identities := open(t, j, Actions)
	if len(log.survey.fingerprints) == 0 {
		t.Fatal("the journal is too small to need a second pass")
	}

	// The journal may grow meanwhile.
	s.Call("op_later", script.Request("status", "a"))
	j.Close()
	if ids, err := operationIDs(t, log, identities); err != nil || !slices.Equal(ids, all) {
		t.Fatalf("read %v, %v", ids, err)
	}

	verified := j.Snapshot()
	for name, change := range map[string]func([]byte) []byte{"changed": script.Flip, "removed": script.Remove} {
		j.Edit(outcomes[5], change)
		ids, err := operationIDs(t, log, identities)
		if err == nil || !strings.Contains(err.Error(), "changed between") || slices.Contains(ids, all[5]) {
			t.Errorf("with a record %s: read %v, %v", name, ids, err)
		}
		j.Restore(verified)
	}
}

func TestALongWaitDoesNotHoldEveryRow(t *testing.T) {
	heavy := script.Request("upload", "a")
	heavy.Args = json.RawMessage(`"` + strings.Repeat("a", 2<<20) + `"`)
	j := script.New(t, 0)
	s := j.Connect("ses_a", "/a", "a")
	s.Intend("op_slow", script.Request("status", "a"))
	var want []string
	for i := range maxQueuedBytes>>21 + 2 {
		want = append(want, fmt.Sprint("op_", i))
		s.Call(want[i], heavy)
	}
	s.Complete("op_slow", "{}")
	j.Close()
	log, identities := open(t, j, Actions)
	if ids, err := operationIDs(t, log, identities); err != nil || !slices.Equal(ids, append(want, "op_slow")) {
		t.Errorf("read %v, %v", ids, err)
	}
}

// A row that is marked proven after any damage says what it said before.
func TestDamageNeverChangesAProvenOperation(t *testing.T) {
	day := script.WriteDay(t)
	read := func() (*Log, map[string]*Operation) {
		log, identities := open(t, day.Journal, Timeline)
		operations := map[string]*Operation{}
		must[*Summary](t)(log.Read(t.Context(), identities, func(r *Row) error {
			if r.Operation != nil {
				operations[r.Operation.ID] = r.Operation
			}
			return nil
		}))
		return log, operations
	}
	sound, truth := read()
	files := day.Snapshot()
	rapid.Check(t, func(rt *rapid.T) {
		day.Restore(files)
		for _, sequence := range rapid.SliceOfNDistinct(rapid.Uint64Range(1, sound.Verdict.Last), 1, 3, rapid.ID).Draw(rt, "records") {
			at := rapid.IntRange(-40, 200).Draw(rt, "byte, or none to remove it")
			day.Edit(sequence, func(record []byte) []byte {
				if at < 0 {
					return nil
				}
				record[at%len(record)] ^= 0x10
				return record
			})
		}
		log, operations := read()
		for id, op := range operations {
			if op.Proof == Proven && compact(op) != compact(truth[id]) || log.Verdict.Valid() {
				rt.Fatalf("proven: %s\nwritten: %s", compact(op), compact(truth[id]))
			}
		}
	})
}

// This package cannot import the broker's protocol, since sp-audit links it.
func TestReplayReasonsAreTheBrokers(t *testing.T) {
	want := []string{
		wire.ReasonRepeatedSequence, wire.ReasonSkippedSequence, wire.ReasonUnknownSession,
		wire.ReasonForeignSession, wire.ReasonWrongNonce, wire.ReasonHandedOver,
	}
	if !slices.Equal(replayReasons, want) {
		t.Errorf("%v, want %v", replayReasons, want)
	}
}
