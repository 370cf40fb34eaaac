package export_test

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/verify"
)

func TestMirrorShipsOnlyTheBytesThatWereVerified(t *testing.T) {
	for what, change := range map[string]func(t *testing.T, file string){
		"header": func(t *testing.T, file string) { flipByte(t, file, 3) },
		"record": func(t *testing.T, file string) { flipByte(t, file, int(must.Get(os.Stat(file)).Size())-50) },
		"cut":    func(t *testing.T, file string) { must.OK(t, os.Truncate(file, 30)) },
	} {
		t.Run(what, func(t *testing.T) {
			m := newMachine(t, 50)
			server, store := newBucket(t)
			m.export(mirrored, store)
			sound := m.grow(300).backup()
			segments := must.Get(filepath.Glob(filepath.Join(m.journal(), "sessions", "*")))
			// A run first asks for the time once the journal has been verified.
			changed := false
			report := m.try(export.Options{Mirror: true, Now: func() time.Time {
				if !changed {
					change(t, segments[len(segments)-1])
				}
				changed = true
				return time.Now()
			}}, store)
			if report.Stores[0].Err == nil || len(server.Keys("/manifests/")) != 1 || len(server.Keys("/checkpoints/")) != 1 {
				t.Errorf("a changed journal was shipped: %+v", report.Stores[0])
			}
			sound.export(mirrored, store)
			sound.expectRestores(store, "")
		})
	}
}

// A floodedStore has many versions of one large object among the checkpoints.
type floodedStore struct {
	export.Store
	versions int
	heap     uint64 // in use when the last version is asked for
}

func (s *floodedStore) List(_ context.Context, dir string) iter.Seq2[export.Object, error] {
	return func(yield func(export.Object, error) bool) {
		if !strings.Contains(dir, "/") {
			yield(export.Object{Name: dir + "/checkpoints", Folder: true}, nil)
		}
		for i := 1; i <= s.versions && strings.HasSuffix(dir, "/checkpoints"); i++ {
			if !yield(export.Object{Name: fmt.Sprintf("%s/fffffffffffffffe-%020d-%064d.v1", dir, 1, 0), Version: fmt.Sprint(i)}, nil) {
				return
			}
		}
	}
}

func (s *floodedStore) Get(_ context.Context, _, version string, limit int) ([]byte, error) {
	if version == fmt.Sprint(s.versions) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		s.heap = stats.HeapAlloc
	}
	return bytes.Repeat([]byte("x"), limit), nil
}

func TestVersionsOfOneNameAreNotAllHeldAtOnce(t *testing.T) {
	store := &floodedStore{Store: folder.New(t.TempDir()), versions: 600}
	expectCause(t, newMachine(t, 10).read(nil, store).Findings, verify.BadCheckpoint)
	if all := uint64(store.versions) * checkpoint.MaxNoteBytes; store.heap == 0 || store.heap > all/2 {
		t.Errorf("%d MiB were in use, to read %d MiB", store.heap>>20, all>>20)
	}
}

func TestTwoRootsAtTheNewestSizeAreAForkInTheListOfLogs(t *testing.T) {
	m := newMachine(t, 20)
	server, store := newBucket(t)
	report := m.export(export.Options{}, store)
	other := report.Checkpoint
	other.Root[0]++
	name := strings.Replace(report.Stores[0].Name, report.Checkpoint.Root.String(), other.Root.String(), 1)
	server.Put(name, must.Get(m.signer.Sign(t.Context(), other)))
	expectCause(t, must.Get(export.Logs(t.Context(), store, []*checkpoint.Trust{m.trust}))[0].Findings, verify.Forked)
}
