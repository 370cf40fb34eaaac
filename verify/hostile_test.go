package verify_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/forge"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/verify"
)

const actions2 = "actions/00000000000000000017.seg"

func onDisk(t *testing.T, log *forge.Log) string {
	t.Helper()
	dir := t.TempDir()
	must.OK(t, os.CopyFS(dir, log.FS()))
	return dir
}

// checkLean verifies, and fails if that allocates more than 64 MiB in all.
func checkLean(t *testing.T, fsys fs.FS) (*verify.Result, error) {
	t.Helper()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	result, err := verify.Journal(t.Context(), fsys, verify.Options{})
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 64<<20 {
		t.Errorf("allocated %d MiB", allocated>>20)
	}
	return result, err
}

func TestNothingIsNotValid(t *testing.T) {
	for _, fsys := range []fs.FS{
		fstest.MapFS{}, fstest.MapFS{"README": {}, "sessions": {Mode: fs.ModeDir}}, os.DirFS(filepath.Join(t.TempDir(), "absent")),
	} {
		if result, err := verify.Journal(t.Context(), fsys, verify.Options{}); result != nil || !errors.Is(err, verify.ErrNoJournal) {
			t.Errorf("got %+v, %v", result, err)
		}
		result, err := verify.Journal(t.Context(), fsys, verify.Options{Checkpoints: []verify.Checkpoint{sample().Final.Checkpoint()}})
		if err != nil || result.FirstBroken() != 1 || result.Findings[0].Cause != verify.RolledBack {
			t.Errorf("with a checkpoint, got %+v, %v", result, err)
		}
	}
}

func TestHugeFiles(t *testing.T) {
	skipIfShort(t)
	for _, name := range []string{chain.HeadPath, actions2, sample().Live.Head().Pair.ID(chain.Actions).Path()} {
		dir := onDisk(t, sample().Live)
		must.OK(t, os.Truncate(filepath.Join(dir, name), 1<<36))
		if result, err := checkLean(t, os.DirFS(dir)); err != nil || result.Valid() {
			t.Errorf("%s: got %+v, %v", name, result, err)
		}
	}
}

func TestHugeLengthsAndGarbage(t *testing.T) {
	p := sample().Final.At(23)
	garbage := make([]byte, 4<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(garbage)
	header := func(length ...byte) []byte {
		h := slices.Concat(length, p.Record[4:chain.HeaderBytes])
		forge.FixChecksum(h)
		return h
	}
	for name, content := range map[string][]byte{
		"garbage":                 garbage,
		"length of 4 GiB":         header(0xff, 0xff, 0xff, 0xff),
		"headers that overlap":    bytes.Repeat(header(0, 0x20, 0, 0), 100_000),
		"a great many duplicates": bytes.Repeat(sample().Final.At(20).Record, 100_000),
	} {
		log := sample().Final.Clone()
		log.Replace(p, content)
		result, err := checkLean(t, log.FS())
		if err != nil || result.Valid() || result.FirstBroken() > 23 || result.Last != sample().Final.Size() {
			t.Errorf("%s: got %+v, %v", name, result, err)
		}
	}
}

func TestFindingsAreCapped(t *testing.T) {
	log := sample().Final.Clone()
	const extra = 3 * verify.MaxFindings
	for i := range uint64(extra) {
		log.Files[chain.SegmentID{First: 1000 + i}.Path()] = []byte("x")
	}
	log.Flip(log.At(5).File(), log.At(5).End()-1, 1)
	result := check(t, log, verify.Options{})
	if len(result.Findings) != verify.MaxFindings || result.Omitted != extra+1-verify.MaxFindings || result.FirstBroken() != 5 {
		t.Errorf("%d findings, %d omitted, first %d", len(result.Findings), result.Omitted, result.FirstBroken())
	}
}

// floodFS has a million tiny files in actions, without the cost of making them.
type floodFS struct {
	fs.FS
	listed int
}

type floodDir struct {
	fs.File
	fsys *floodFS
}

type floodEntry struct {
	fs.DirEntry
	name string
}

func (e floodEntry) Name() string { return e.name }

func (f *floodFS) Open(name string) (fs.File, error) {
	file, err := f.FS.Open(name)
	if name == "actions" {
		return floodDir{file, f}, err
	}
	return file, err
}

func (d floodDir) ReadDir(n int) (entries []fs.DirEntry, _ error) {
	for ; len(entries) < n && d.fsys.listed < 1_000_000; d.fsys.listed++ {
		entries = append(entries, floodEntry{name: fmt.Sprintf("%020d.seg", d.fsys.listed+1)})
	}
	return entries, nil
}

func TestMillionFiles(t *testing.T) {
	fsys := &floodFS{FS: sample().Final.FS()}
	result, err := checkLean(t, fsys)
	if result != nil || err == nil || !strings.Contains(err.Error(), "limit") || fsys.listed > 2*chain.MaxSegments {
		t.Errorf("got %+v, %v, after %d entries", result, err, fsys.listed)
	}
}

type deniedFS struct {
	fs.FS
	name string
}

func (f deniedFS) Open(name string) (fs.File, error) {
	if name == f.name {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrPermission}
	}
	return f.FS.Open(name)
}

func TestUnreadableIsNoVerdictUnlessThereIsDamage(t *testing.T) {
	final := sample().Final
	for name := range final.Files {
		result, err := verify.Journal(t.Context(), deniedFS{final.FS(), name}, verify.Options{Checkpoints: []verify.Checkpoint{final.Checkpoint()}})
		if result != nil || !errors.Is(err, fs.ErrPermission) {
			t.Errorf("%s: got %+v, %v", name, result, err)
		}
	}
	log := final.Clone()
	log.Flip(log.At(35).File(), log.At(35).End()-1, 1)
	result, err := verify.Journal(t.Context(), deniedFS{log.FS(), actions2}, verify.Options{})
	if result == nil || len(result.Findings) != 1 || result.FirstBroken() != 35 || !errors.Is(err, fs.ErrPermission) {
		t.Errorf("got %+v, %v", result, err)
	}
}

func TestStopsWhenAsked(t *testing.T) {
	stop := errors.New("stop")
	if _, err := verify.Journal(t.Context(), sample().Final.FS(), verify.Options{Visit: func(*verify.Entry) error { return stop }}); !errors.Is(err, stop) {
		t.Errorf("got %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	result, err := verify.Journal(ctx, sample().Final.FS(), verify.Options{Progress: func(int64, int64) { cancel() }})
	if result != nil || !errors.Is(err, context.Canceled) {
		t.Errorf("got %+v, %v", result, err)
	}
}
