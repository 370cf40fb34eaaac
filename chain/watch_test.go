package chain

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// watched returns a writer with one durable event, and the path of its sessions file.
func watched(t *testing.T, opts Options) (w *Writer, appendEvent func() error, sessions string) {
	t.Helper()
	dir := t.TempDir()
	w, err := Create(Dir(dir), "example.com/watch", "", opts)
	check(t, err)
	t.Cleanup(func() { _ = w.Close() })
	key, err := w.OpenKey(Key{})
	appendEvent = func() error {
		_, err := w.Append(Sessions, key, 100, func(dst []byte, _ Header, _ []byte) []byte { return append(dst, make([]byte, 100)...) })
		return errors.Join(err, w.Sync())
	}
	check(t, err, appendEvent())
	return w, appendEvent, filepath.Join(dir, JournalPath, SegmentID{Sessions, 1}.Path())
}

// overwriteUnseen changes a byte as if in the instant of the writer's own write.
func overwriteUnseen(t *testing.T, w *Writer, path string) {
	t.Helper()
	w.ioMu.Lock()
	defer w.ioMu.Unlock()
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	_, err = f.WriteAt([]byte("?"), 0)
	check(t, err, f.Close(), w.segments.noteAppend(Sessions, nil))
}

func expectChanged(t *testing.T, err error, path string) {
	t.Helper()
	if displaced, ok := errors.AsType[*DisplacedError](err); !ok || displaced.Path != path || displaced.Change != "was changed" {
		t.Fatalf("got %v", err)
	}
}

func TestChangeThatLeavesNoTraceIsFoundByReading(t *testing.T) {
	w, _, sessions := watched(t, Options{})
	overwriteUnseen(t, w, sessions)
	w.ioMu.Lock()
	w.watch.reread = time.Now().Add(-rereadDelay)
	w.ioMu.Unlock()
	expectChanged(t, w.Check(), sessions)
}

func TestPairIsReadBackBeforeItIsLeft(t *testing.T) {
	w, appendEvent, sessions := watched(t, Options{SegmentBytes: 2000})
	overwriteUnseen(t, w, sessions)
	var err error
	for err == nil && w.PairFirst() == 1 {
		err = appendEvent()
	}
	expectChanged(t, err, sessions)
}

func TestRotationKeepsAPlantedSegment(t *testing.T) {
	w, _, sessions := watched(t, Options{})
	check(t, w.Seal())
	planted := filepath.Join(filepath.Dir(sessions), "..", SegmentID{Sessions, w.Size() + 1}.Path())
	check(t, os.WriteFile(planted, []byte("planted"), 0o600))
	expectChanged(t, w.exclusively(func() error { return w.segments.create(w.state.log, w.state.Size+1) }), filepath.Clean(planted))
	if text, err := os.ReadFile(planted); err != nil || string(text) != "planted" {
		t.Errorf("it holds %q, %v", text, err)
	}
}

func TestCloseNoticesToo(t *testing.T) {
	refuge := t.TempDir()
	w, _, sessions := watched(t, Options{Refuge: func(uint64) (Disk, error) { return Dir(refuge), nil }})
	want, err := os.ReadFile(sessions)
	check(t, err, os.Remove(sessions))
	if displaced, ok := errors.AsType[*DisplacedError](w.Close()); !ok || displaced.RescueErr != nil {
		t.Fatalf("got %v", displaced)
	}
	if saved, err := os.ReadFile(filepath.Join(refuge, SegmentID{Sessions, 1}.Path())); err != nil || string(saved) != string(want) {
		t.Errorf("%d of %d bytes were saved: %v", len(saved), len(want), err)
	}
}
