package event

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// A fixture is a journal being written for one identity.
type fixture struct {
	*Recorder
	dir      string
	identity *age.X25519Identity
}

func newFixture(t testing.TB, opts chain.Options) *fixture {
	t.Helper()
	f := &fixture{dir: t.TempDir(), identity: must(age.GenerateX25519Identity())}
	w := must(chain.Create(chain.Dir(f.dir), "test/events", "", opts))
	t.Cleanup(func() { _ = w.Close() })
	f.Recorder = must(NewRecorder(w, []age.Recipient{f.identity.Recipient()}))
	return f
}

// records closes the journal and returns its records in sequence order.
func (f *fixture) records(t testing.TB) (records []chain.Record) {
	t.Helper()
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	fsys := os.DirFS(filepath.Join(f.dir, chain.JournalPath))
	for _, id := range must(chain.List(fsys)).Segments {
		file := must(chain.OpenFile(fsys, id.Path()))
		for s := chain.NewScanner(file, chain.SegmentHeaderBytes, file.Size, 0); !s.Done(); {
			r := s.Peek()
			records = append(records, slices.Clone(r))
			s.Skip(r)
		}
		_ = file.Close()
	}
	slices.SortFunc(records, func(a, b chain.Record) int { return int(a.Sequence()) - int(b.Sequence()) })
	return records
}

func sampleIntent() *Event {
	return &Event{
		Type: Intent, Operation: NewOperationID(),
		Request: &Request{
			Number: 3, Action: "deployment_status", Credential: "deploy-read", Method: "GET",
			Destination: "https://api.example.com/v1/staging/services/worker",
			Args:        json.RawMessage(`{"environment":"staging","service":"<worker>","big":12345678901234567890123}`),
		},
		Approval: &Approval{Scope: ScopeSession, Decision: Approved},
	}
}

func TestEventsComeBackUnderTheirSessions(t *testing.T) {
	f := newFixture(t, chain.Options{})
	type placed struct {
		Session string
		Journal chain.Journal
		Event   *Event
	}
	want := map[uint64]placed{}
	start, intent, end := &Event{Type: BrokerStart, Version: "1"}, sampleIntent(), &Event{Type: SessionEnd, Reason: "revoked"}
	a, b := must(f.OpenSession("ses_a")), must(f.OpenSession("ses_b"))
	want[must(f.Record(start))] = placed{"", chain.Sessions, start}
	want[must(a.Record(intent))] = placed{"ses_a", chain.Actions, intent}
	want[must(b.Record(end))] = placed{"ses_b", chain.Sessions, end}

	got := map[uint64]placed{}
	d := NewDecoder(f.identity)
	for _, r := range f.records(t) {
		e, key, err := d.Decode(r)
		if err != nil {
			t.Fatal(err)
		}
		if e != nil {
			got[r.Sequence()] = placed{key.Session, r.Kind().Journal(), e}
		}
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if len(d.open) != 0 {
		t.Errorf("the decoder still holds %d closed keys", len(d.open))
	}
}
