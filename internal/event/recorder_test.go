package event

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// A fixture is a journal being written for one identity.
type fixture struct {
	*Recorder
	dir      string
	identity *age.X25519Identity
}

func newFixture(t testing.TB, opts chain.Options) *fixture {
	t.Helper()
	f := &fixture{dir: t.TempDir(), identity: must.Get(age.GenerateX25519Identity())}
	w := must.Get(chain.Create(chain.Dir(f.dir), "test/events", "", opts))
	t.Cleanup(func() { _ = w.Close() })
	f.Recorder = must.Get(NewRecorder(w, []age.Recipient{f.identity.Recipient()}))
	return f
}

// records closes the journal and returns its records in sequence order.
func (f *fixture) records(t testing.TB) (records []chain.Record) {
	t.Helper()
	if err := f.Close(); err != nil {
		t.Fatal(err)
	}
	fsys := os.DirFS(filepath.Join(f.dir, chain.JournalPath))
	for _, id := range must.Get(chain.List(fsys)).Segments {
		file := must.Get(chain.OpenFile(fsys, id.Path()))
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
	a, b := must.Get(f.OpenSession("ses_a")), must.Get(f.OpenSession("ses_b"))
	want[must.Get(f.Record(start))] = placed{"", chain.Sessions, start}
	want[must.Get(a.Record(intent))] = placed{"ses_a", chain.Actions, intent}
	want[must.Get(b.Record(end))] = placed{"ses_b", chain.Sessions, end}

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

// readable returns the details of the events that an identity can read.
func readable(t *testing.T, records []chain.Record, identity age.Identity) (details []string) {
	t.Helper()
	d := NewDecoder(identity)
	for _, r := range records {
		e, _, err := d.Decode(r)
		if err != nil && !errors.Is(err, ErrNotForIdentity) {
			t.Fatalf("record %d: %v", r.Sequence(), err)
		}
		if e != nil {
			details = append(details, e.Detail)
		}
	}
	return details
}

func note(detail string) *Event { return &Event{Type: Violation, Detail: detail} }

func TestNewRecipientsReadOnlyNewKeys(t *testing.T) {
	f := newFixture(t, chain.Options{})
	second := must.Get(age.GenerateHybridIdentity())
	old := must.Get(f.OpenSession("ses_old"))
	must.Get(f.Record(note("broker before")))
	if err := f.SetRecipients([]age.Recipient{second.Recipient()}); err != nil {
		t.Fatal(err)
	}
	must.Get(f.Record(note("broker after")))
	must.Get(old.Record(note("old session")))
	must.Get(must.Get(f.OpenSession("ses_new")).Record(note("new session")))

	records := f.records(t)
	if got := readable(t, records, f.identity); !slices.Equal(got, []string{"broker before", "old session"}) {
		t.Errorf("the first identity reads %q", got)
	}
	if got := readable(t, records, second); !slices.Equal(got, []string{"broker after", "new session"}) {
		t.Errorf("the second identity reads %q", got)
	}
}

func TestUnusableRecipientsChangeNothing(t *testing.T) {
	f := newFixture(t, chain.Options{})
	mixed := []age.Recipient{f.identity.Recipient(), must.Get(age.GenerateHybridIdentity()).Recipient()}
	for _, recipients := range [][]age.Recipient{nil, mixed} {
		if CheckRecipients(recipients) == nil || f.SetRecipients(recipients) == nil {
			t.Errorf("%d unusable recipients were accepted", len(recipients))
		}
	}
	must.Get(f.Record(note("broker")))
	must.Get(must.Get(f.OpenSession("ses_a")).Record(note("session")))
	if got := readable(t, f.records(t), f.identity); len(got) != 2 {
		t.Errorf("read %q", got)
	}
}

func TestBrokerEventsAreReadableFromTheirOwnPair(t *testing.T) {
	f := newFixture(t, chain.Options{SegmentBytes: 2000})
	for range 60 {
		must.Get(f.Record(note("x")))
	}
	pairFirst, pairs := uint64(1), 1
	for _, r := range f.records(t) {
		if r.Kind() == chain.KindSegment {
			pairFirst, pairs = r.Sequence(), pairs+1
		}
		if r.Kind().IsEvent() && r.Key() < pairFirst {
			t.Fatalf("record %d uses key %d, from before its pair %d", r.Sequence(), r.Key(), pairFirst)
		}
	}
	if pairs < 3 {
		t.Fatalf("only %d pairs", pairs)
	}
}

func TestConcurrentSessionsLoseNothingAndShareNoNonce(t *testing.T) {
	const sessions, each = 8, 50
	f := newFixture(t, chain.Options{SegmentBytes: 30_000})
	var wg sync.WaitGroup
	for i := range sessions {
		wg.Go(func() {
			s := must.Get(f.OpenSession(NewSessionID()))
			for n := range each {
				must.Get(s.Record(note(fmt.Sprint("session", i, n))))
				must.Get(f.Record(note(fmt.Sprint("broker", i, n))))
			}
			if err := errors.Join(s.Close(), f.Sync()); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()

	records := f.records(t)
	details := readable(t, records, f.identity)
	slices.Sort(details)
	if distinct := len(slices.Compact(details)); len(details) != 2*sessions*each || distinct != len(details) {
		t.Errorf("read %d events, %d of them distinct", len(details), distinct)
	}
	used := map[string]bool{}
	d := NewDecoder(f.identity)
	for _, r := range records {
		if key := d.Observe(r); r.Kind().IsEvent() && key.Unwrap() == nil {
			pair := fmt.Sprint(*key.secret, r.Header().Count)
			if used[pair] {
				t.Fatalf("record %d repeats a key and nonce", r.Sequence())
			}
			used[pair] = true
		}
	}
}

func TestOnlyTheSessionIDIsInTheClear(t *testing.T) {
	f := newFixture(t, chain.Options{})
	// Random text survives compression, so only the encryption can hide it.
	canary := rand.Text()
	must.Get(must.Get(f.OpenSession("ses_visible")).Record(note(canary)))
	var all []byte
	for _, r := range f.records(t) {
		all = append(all, r...)
	}
	if bytes.Contains(all, []byte(canary)) || !bytes.Contains(all, []byte("ses_visible")) {
		t.Error("the journal shows the event, or hides the session id")
	}
}

func TestClosedSessionTakesNoEvent(t *testing.T) {
	f := newFixture(t, chain.Options{})
	s := must.Get(f.OpenSession("ses_a"))
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := s.Record(note("late")); err == nil {
		t.Error("an event followed its key's final count")
	}
	if _, err := f.OpenSession(""); err == nil {
		t.Error("a session passed for the broker")
	}
}

func TestLargeEvents(t *testing.T) {
	noise := func(n int) string {
		b := make([]byte, n)
		rand.Read(b)
		return base64.StdEncoding.EncodeToString(b)
	}
	f := newFixture(t, chain.Options{})
	for _, detail := range []string{noise(3 << 20), strings.Repeat("a", MaxBytes)} {
		if _, err := f.Record(note(detail)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("%d bytes: got %v", len(detail), err)
		}
	}
	atLimit := strings.Repeat("a", MaxBytes-len(`{"type":"violation","detail":""}`))
	fitting := []string{noise(1 << 20), strings.Repeat("\x01", 1<<20), atLimit}
	for _, detail := range fitting {
		must.Get(f.Record(note(detail)))
	}
	if !slices.Equal(readable(t, f.records(t), f.identity), fitting) {
		t.Error("a large event came back changed")
	}
}

func TestIDsDifferEarly(t *testing.T) {
	seen := map[string]bool{}
	for range 100 {
		id := NewSessionID()
		if len(id) != len("ses_")+idLength || !strings.HasPrefix(id, "ses_") || !strings.HasPrefix(NewOperationID(), "op_") {
			t.Fatalf("got %q", id)
		}
		seen[id[:len("ses_")+4]] = true
	}
	if len(seen) < 95 {
		t.Errorf("100 ids have only %d different prefixes of four characters", len(seen))
	}
}

func BenchmarkRecord(b *testing.B) {
	s, e := must.Get(newFixture(b, chain.Options{}).OpenSession("ses_a")), sampleIntent()
	for b.Loop() {
		must.Get(s.Record(e))
	}
}
