package chain_test

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/forge"
	"github.com/spoor-audit/spoor/internal/testkit/memdisk"
)

var sample = sync.OnceValue(forge.NewSample)

func openWithKey(t *testing.T, disk chain.Disk, opts chain.Options) (*chain.Writer, uint64) {
	t.Helper()
	w, err := chain.Create(disk, origin, "", opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	key, err := w.OpenKey(chain.Key{})
	if err != nil {
		t.Fatal(err)
	}
	return w, key
}

func TestHeadAndSealFollowInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := memdisk.New(nil)
		w, key := openWithKey(t, disk, chain.Options{})
		var sequences []uint64
		for second := range 130 {
			sequence, err := appendText(w, chain.Actions, key, "tick")
			if err != nil {
				t.Fatal(err)
			}
			sequences = append(sequences, sequence)
			time.Sleep(time.Second)
			synctest.Wait()
			result := mustVerify(t, disk, nil)
			if result.Head.Size < sequence {
				t.Fatalf("after a second the head is at %d of %d", result.Head.Size, sequence)
			}
			if second >= 59 && result.SealedThrough < sequences[second-59] {
				t.Fatalf("after a minute record %d is not sealed", sequences[second-59])
			}
		}
		time.Sleep(time.Minute)
		idle := w.Size()
		if time.Sleep(time.Hour); w.Size() != idle {
			t.Error("an idle writer keeps sealing")
		}
	})
}

func TestConcurrentAppends(t *testing.T) {
	disk := chain.Dir(t.TempDir())
	w, key := openWithKey(t, disk, chain.Options{SegmentBytes: 20_000})
	var group sync.WaitGroup
	var mu sync.Mutex
	acked := acks{}
	for worker := range 16 {
		group.Go(func() {
			for i := range 50 {
				text := fmt.Sprint(worker, "-", i)
				sequence, err := appendText(w, chain.Actions, key, text)
				if err = errors.Join(err, w.Sync()); err != nil {
					t.Error(err)
				}
				mu.Lock()
				acked[sequence] = text
				mu.Unlock()
			}
		})
	}
	group.Wait()
	if mustVerify(t, disk, acked); len(acked) != 16*50 {
		t.Errorf("%d distinct sequences", len(acked))
	}
}

func TestOneWriter(t *testing.T) {
	disk := chain.Dir(t.TempDir())
	w, _ := openWithKey(t, disk, chain.Options{})
	if _, err := chain.Open(disk, chain.Options{}); !errors.Is(err, chain.ErrLocked) {
		t.Errorf("a second writer got %v", err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := chain.Create(disk, origin, "", chain.Options{}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("creating over a journal gave %v", err)
	}
	if _, err := w.OpenKey(chain.Key{}); !errors.Is(err, chain.ErrClosed) {
		t.Errorf("a closed writer gave %v", err)
	}
}

func TestSealErasesItsKey(t *testing.T) {
	disk := memdisk.New(nil)
	w, _ := openWithKey(t, disk, chain.Options{})
	seed := disk.Files()[chain.SealKeyPath][:ed25519.SeedSize]
	first, _, _ := chain.ReadOrigin(journalOf(disk))
	if !bytes.Equal(ed25519.NewKeyFromSeed(seed).Public().(ed25519.PublicKey), first.SealKey[:]) {
		t.Fatal("the key file does not begin with the first key")
	}
	if err := w.Seal(); err != nil {
		t.Fatal(err)
	}
	for name, data := range disk.Files() {
		if bytes.Contains(data, seed) {
			t.Errorf("%s still holds the old key", name)
		}
	}
}

func TestRefusedAppendsLeaveTheWriterWorking(t *testing.T) {
	disk := memdisk.New(nil)
	w, key := openWithKey(t, disk, chain.Options{})
	if _, err := appendText(w, chain.Actions, key+1, "x"); err == nil {
		t.Error("appended under a key that is not open")
	}
	if _, err := appendText(w, chain.Actions, key, string(make([]byte, chain.MaxPayloadBytes+1))); err == nil {
		t.Error("appended past the payload limit")
	}
	largest := string(make([]byte, chain.MaxPayloadBytes))
	sequence, err := appendText(w, chain.Actions, key, largest)
	if err = errors.Join(err, w.CloseKey(key), w.Sync()); err != nil {
		t.Fatal(err)
	}
	if _, err := appendText(w, chain.Actions, key, "x"); err == nil {
		t.Error("appended under a closed key")
	}
	mustVerify(t, disk, acks{sequence: largest})
}

func TestOpenRefusesAndChangesNothing(t *testing.T) {
	s := sample()
	last := s.Final.At(s.Final.Size())
	for name, tamper := range map[string]func(*forge.Log){
		"shorter than its head": func(l *forge.Log) { l.Cut(last.File(), last.Offset) },
		"empty newest segment":  func(l *forge.Log) { l.Cut(last.File(), 0) },
		"changed record":        func(l *forge.Log) { l.Flip(last.File(), last.Offset-40, 1) },
		"changed header":        func(l *forge.Log) { l.Flip(last.File(), 20, 1) },
		"no head":               func(l *forge.Log) { delete(l.Files, chain.HeadPath) },
		"older head":            func(l *forge.Log) { l.Files[chain.HeadPath] = s.Live.Files[chain.HeadPath] },
		"appended after close":  func(l *forge.Log) { l.Append(l.At(4)) },
		"older journal":         func(l *forge.Log) { l.Files = s.Stopped.Files },
	} {
		log := s.Final.Clone()
		tamper(log)
		disk, want := log.Disk(), chain.ErrDamaged
		if name == "older journal" {
			want = chain.ErrNoSealKey
		}
		before := disk.Files()
		if _, err := chain.Open(disk, chain.Options{}); !errors.Is(err, want) {
			t.Errorf("%s: got %v", name, err)
		}
		if !maps.EqualFunc(before, disk.Files(), bytes.Equal) {
			t.Errorf("%s: the disk was changed", name)
		}
	}
}

// It takes no key to write a segment record past the head.
func TestOpenRefusesAForgedSegmentRecord(t *testing.T) {
	states := forge.History(sample().New, 11)
	log := states[slices.IndexFunc(states, func(l *forge.Log) bool { return l.At(l.Size()).Segment.First > 1 })].Clone()
	start := log.At(log.Head().Size + 1)
	log.Flip(start.File(), start.Offset+chain.HeaderBytes+88, 1)
	log.Rehash(start.Sequence(), log.Size())
	if _, err := chain.Open(log.Disk(), chain.Options{}); !errors.Is(err, chain.ErrDamaged) {
		t.Errorf("got %v", err)
	}
}
