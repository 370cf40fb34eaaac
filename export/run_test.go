package export_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
	"github.com/spoor-audit/spoor/verify"
)

func at(text string) func() time.Time {
	return func() time.Time { return must.Get(time.Parse(time.RFC3339, text)) }
}

func TestNothingNewAddsNothingButAnHourlyHeartbeat(t *testing.T) {
	m := newMachine(t, 300)
	server, store := newBucket(t)
	server.Inject(storetest.Faults{IgnoreConditions: true, HideAbsence: true})
	first := m.export(export.Options{Mirror: true, Now: at("2026-03-01T10:00:00Z")}, store)
	if c, err := m.trust.Open(content(t, store, first.Stores[0].Name)); err != nil || c != first.Checkpoint || c.Size != m.size || !first.Stores[0].Added {
		t.Fatalf("stored %+v, %v; reported %+v", c, err, first)
	}
	before := server.Keys("")
	again := m.export(export.Options{Mirror: true, Full: true, Now: at("2026-03-01T10:59:59Z")}, store)
	if again.Stores[0].Added || !slices.Equal(server.Keys(""), before) {
		t.Errorf("the second run added objects: %v", server.Keys(""))
	}
	m.export(export.Options{Mirror: true, Now: at("2026-03-01T11:00:00Z")}, store)
	if len(server.Keys("")) != len(before)+1 || len(server.Keys("/heartbeats/")) != 2 {
		t.Errorf("an hour later: %v", server.Keys(""))
	}
}

func flipByte(t testing.TB, file string, offset int) {
	data := must.Get(os.ReadFile(file))
	data[offset] ^= 1
	must.OK(t, os.WriteFile(file, data, 0o600))
}

func TestEvidenceShipsOnlyAnAlarm(t *testing.T) {
	m := newMachine(t, 200)
	server, store := newBucket(t)
	m.export(mirrored, store)
	old := m.backup()
	m.grow(100).export(mirrored, store)

	damaged := m.backup().grow(100)
	segments := must.Get(filepath.Glob(filepath.Join(damaged.journal(), "sessions", "*")))
	flipByte(t, segments[len(segments)-1], 100)
	deleted := m.backup()
	must.OK(t, os.RemoveAll(deleted.journal()))
	replaced := newMachine(t, 400)
	replaced.trust, replaced.signer = m.trust, m.signer

	for _, c := range []struct {
		machine  *machine
		cause    verify.Cause
		sequence uint64 // if not 0
	}{
		{damaged, verify.Modified, 0},
		{old, verify.RolledBack, old.size + 1},
		{old.backup().grow(200), verify.Forked, old.size + 1},
		{deleted, verify.RolledBack, 1},
		{replaced, verify.Foreign, 1},
	} {
		isAlarm := func(key string) bool { return strings.Contains(key, "/alarms/") }
		before := slices.DeleteFunc(server.Keys(""), isAlarm)
		empty, second := newBucket(t)
		report := c.machine.try(export.Options{Mirror: true, Now: at("2030-01-01T00:00:00Z")}, second, store)
		if f := expectCause(t, report.Journal.Findings, c.cause); c.sequence != 0 && f.Sequence != c.sequence {
			t.Errorf("%s at %d, want %d", f.Cause, f.Sequence, c.sequence)
		}
		if !slices.Equal(slices.DeleteFunc(server.Keys(""), isAlarm), before) || !slices.Equal(empty.Keys(""), []string{report.Stores[0].Alarm}) {
			t.Errorf("%s: something else than one alarm was added", c.cause)
		}
	}
}

func TestStartsAtTheStoreThatIsFurthestBehind(t *testing.T) {
	m := newMachine(t, 400)
	ahead, behind := folder.New(t.TempDir()), folder.New(t.TempDir())
	early := m.export(export.Options{}, ahead, behind).Checkpoint.Size
	late := m.grow(400).export(export.Options{}, ahead).Checkpoint.Size
	flipByte(t, filepath.Join(m.journal(), chain.SegmentID{Journal: chain.Actions, First: 1}.Path()), 100)

	listing := must.Get(chain.List(os.DirFS(m.journal())))
	if report := m.export(export.Options{}, ahead); report.Start != late || report.Journal.First != listing.PairOf(late) {
		t.Errorf("began at %d, for checkpoint %d", report.Journal.First, report.Start)
	}
	if report := m.export(export.Options{}, ahead, behind); report.Start != early || report.Journal.First != listing.PairOf(early) {
		t.Errorf("began at %d, for checkpoint %d", report.Journal.First, report.Start)
	}
	// Each of these must read the first segment.
	expectCause(t, m.try(export.Options{Full: true}, ahead).Journal.Findings, verify.Modified)
	expectCause(t, m.try(mirrored, ahead).Journal.Findings, verify.Modified)
	expectCause(t, m.try(export.Options{}, ahead, folder.New(t.TempDir())).Journal.Findings, verify.Modified)
}

func TestCoversOnlyWhatTheHeadCovers(t *testing.T) {
	m := newMachineWith(t, 100, 0)
	head := filepath.Join(m.journal(), chain.HeadPath)
	writer := must.Get(chain.Open(chain.Dir(m.dir), chain.Options{}))
	defer writer.Close()
	open := must.Get(os.ReadFile(head))
	must.Get(writer.OpenKey(chain.Key{Wrapped: []byte("wrapped")}))
	must.OK(t, writer.Sync())
	crashed := &machine{t: t, dir: t.TempDir(), trust: m.trust, signer: m.signer}
	for _, j := range chain.Journals {
		must.OK(t, os.CopyFS(filepath.Join(crashed.journal(), j.String()), os.DirFS(filepath.Join(m.journal(), j.String()))))
	}
	must.OK(t, os.WriteFile(filepath.Join(crashed.journal(), chain.HeadPath), open, 0o600))

	store := folder.New(t.TempDir())
	if report := crashed.export(mirrored, store); report.Checkpoint.Size != m.size || report.Journal.Last != m.size+1 {
		t.Errorf("the checkpoint covers %d of %d records, and the head %d", report.Checkpoint.Size, report.Journal.Last, m.size)
	}
	if done, _ := m.restore(store, ""); done.Checkpoint.Size != m.size {
		t.Errorf("restored %+v", done)
	}
}

// A dyingStore lets some additions through, and then fails every one. The first
// to fail may have arrived all the same.
type dyingStore struct {
	export.Store
	left    atomic.Int32
	arrives bool
}

var errKilled = errors.New("killed")

func (s *dyingStore) Add(ctx context.Context, name string, content []byte) error {
	left := s.left.Add(-1)
	if left >= 0 {
		return s.Store.Add(ctx, name, content)
	} else if left == -1 && s.arrives {
		return errors.Join(errKilled, s.Store.Add(ctx, name, content))
	}
	return errKilled
}

func TestKilledAtEveryStep(t *testing.T) {
	t.Parallel()
	old := newMachine(t, 100)
	m := old.backup().grow(150)
	for step, finished := 0, false; !finished; step++ {
		server, store := newBucket(t)
		old.export(export.Options{Mirror: true, Now: at("2026-03-01T10:00:00Z")}, store)
		dying := &dyingStore{Store: store, arrives: step%2 == 1}
		dying.left.Store(int32(step / 2))
		finished = m.try(mirrored, dying).Stores[0].Err == nil

		// Whichever checkpoint is the newest now can be restored, and so can a manifest beyond it.
		stored := m.read(nil, store)
		if must.OK(t, stored.Err()); len(stored.Findings)+len(stored.Notes) > 0 {
			t.Fatalf("step %d: %+v", step, stored)
		}
		newest := []*machine{old, m}[len(stored.Checkpoints)-1]
		newest.expectRestores(store, fmt.Sprint(newest.size))
		[]*machine{old, m}[len(server.Keys("/manifests/"))-1].expectRestores(store, "")
		m.export(mirrored, store)
		m.expectRestores(store, "")
		if finished && step < 8 {
			t.Fatalf("a run took only %d steps", step/2)
		}
	}
}

func TestOneStoreDown(t *testing.T) {
	m := newMachine(t, 100)
	file := filepath.Join(t.TempDir(), "file")
	must.OK(t, os.WriteFile(file, nil, 0o600))
	up := folder.New(t.TempDir())
	report := m.try(mirrored, folder.New(file), &dyingStore{Store: folder.New(t.TempDir())}, up)
	if s := report.Stores; s[0].Err == nil || !errors.Is(s[1].Err, errKilled) || s[2].Err != nil || !report.Journal.Valid() {
		t.Fatalf("%+v", s)
	}
	m.expectRestores(up, "")
}

func TestRunsOverlapBesideAWriter(t *testing.T) {
	t.Parallel()
	m := newMachine(t, 100)
	server, bucket := newBucket(t)
	server.Inject(storetest.Faults{IgnoreConditions: true})
	stores := []export.Store{bucket, folder.New(t.TempDir())}
	policy, _ := m.witnesses("all", 1)
	opts := m.options(export.Options{Mirror: true, Policy: policy}, stores...)

	var running sync.WaitGroup
	for range 3 {
		running.Go(func() {
			for range 6 {
				report, err := export.Run(t.Context(), opts)
				if err != nil || !report.Journal.Valid() || errors.Join(report.Stores[0].Err, report.Stores[1].Err) != nil {
					t.Errorf("%v, %+v", err, report)
				}
			}
		})
	}
	for range 8 {
		m.grow(40)
	}
	running.Wait()
	if report := m.export(export.Options{Mirror: true, Full: true, Policy: policy}, stores...); slices.ContainsFunc(report.Journal.Notes, mentionsMirror) {
		t.Errorf("notes: %q", report.Journal.Notes)
	}
	for _, store := range stores {
		for _, c := range m.read(nil, store).Checkpoints {
			if done, _ := m.restore(store, c.Name); done.Checkpoint != c {
				t.Errorf("%s: %+v", c.Name, done)
			}
		}
	}
}

func TestWithoutASignerOnlyChecks(t *testing.T) {
	m := newMachine(t, 50)
	server, store := newBucket(t)
	m.signer = nil
	if m.export(mirrored, store); len(server.Keys("")) > 0 {
		t.Errorf("added %v", server.Keys(""))
	}
	m.signer = strangerFor(m)
	if _, err := export.Run(t.Context(), m.options(mirrored, store)); err == nil {
		t.Error("a key that the trust file lacks was used")
	}
}

// strangerFor returns a key for the machine's origin that its trust file lacks.
func strangerFor(m *machine) *checkpoint.Signer {
	file, _, err := checkpoint.GenerateKey(m.trust.Origin)
	must.OK(m.t, err)
	return must.Get(checkpoint.ParseKey(file))
}

func TestNameSquatting(t *testing.T) {
	m := newMachine(t, 50)
	name := m.export(export.Options{}, folder.New(t.TempDir())).Stores[0].Name
	server, store := newBucket(t)
	server.Put(name, []byte("junk"))
	expectCause(t, m.try(export.Options{}, store).Journal.Findings, verify.BadCheckpoint)

	m.trust.Acknowledged = []string{name}
	if err := m.try(export.Options{}, store).Stores[0].Err; err == nil {
		t.Error("export claimed a checkpoint that no reader will count")
	}
	expectNote(t, m.grow(10).export(export.Options{Full: true}, store).Journal.Notes, fmt.Sprint(name, " is skipped"))
}
