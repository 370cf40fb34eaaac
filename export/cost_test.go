package export_test

import (
	"fmt"
	"io/fs"
	"math"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
)

// plantHistory stores what that many earlier exports would have left. An
// ordinary run must read none of it, so the content does not matter.
func plantHistory(server *storetest.Server, newest string, count uint64) {
	log := path.Dir(path.Dir(newest))
	for _, kind := range []string{"checkpoints", "cosignatures", "heartbeats", "manifests", "pieces"} {
		for size := count; size > 0; size-- {
			server.Put(fmt.Sprintf("%s/%s/%016x-%020d-%064x.v1", log, kind, math.MaxUint64-size, size, size), nil)
		}
	}
}

func TestStoredCheckpointsAddNoRequests(t *testing.T) {
	t.Parallel()
	base := newMachineWith(t, 10_100, 0)
	var requests []int
	for _, history := range []uint64{1, 10_000} {
		m := base.backup()
		server, store := newBucket(t)
		policy, _ := m.witnesses("all", 1)
		opts := export.Options{Mirror: true, Policy: policy, Now: at("2026-03-01T10:00:00Z")}
		plantHistory(server, m.export(opts, store).Stores[0].Name, history)
		server.Requests()
		m.grow(100).export(opts, store)
		m.export(opts, store)
		must.Get(export.Logs(t.Context(), store, nil))
		requests = append(requests, server.Requests())
	}
	if requests[0] != requests[1] || requests[0] > 36 {
		t.Errorf("%d requests with two stored checkpoints, and %d with 10,000 more", requests[0], requests[1])
	}
}

// A watchedFS notes which segments are opened.
type watchedFS struct {
	fs.ReadLinkFS
	opened sync.Map
}

func (w *watchedFS) Open(name string) (fs.File, error) {
	if strings.HasSuffix(name, ".seg") {
		w.opened.Store(name, true)
	}
	return w.ReadLinkFS.Open(name)
}

func TestOldSegmentsAreNotOpened(t *testing.T) {
	t.Parallel()
	m := newMachine(t, 5000)
	_, store := newBucket(t)
	policy, _ := m.witnesses("all", 1)
	for _, opts := range []export.Options{{Mirror: true}, {Mirror: true, Policy: policy}} {
		m.export(opts, store)
		journal := &watchedFS{ReadLinkFS: os.DirFS(m.journal()).(fs.ReadLinkFS)}
		opts.Journal = journal
		m.grow(20).export(opts, store)
		var opened []any
		for name := range journal.opened.Range {
			opened = append(opened, name)
		}
		// Record 1 names the log, and the new records may begin a pair.
		if len(opened) == 0 || len(opened) > 6 {
			t.Errorf("with witnesses %t: opened %v", opts.Policy != nil, opened)
		}
	}
}

// BenchmarkRun exports 100 new records after histories of different lengths.
// The segments are small, so that the last one's fill hardly matters.
func BenchmarkRun(b *testing.B) {
	for _, history := range []int{20_000, 200_000} {
		b.Run(fmt.Sprint(history), func(b *testing.B) {
			m := newMachineWith(b, history, 1<<20)
			store := folder.New(b.TempDir())
			m.export(mirrored, store)
			for b.Loop() {
				b.StopTimer()
				m.grow(100)
				b.StartTimer()
				m.export(mirrored, store)
			}
		})
	}
}
