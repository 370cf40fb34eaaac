package chain_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/memdisk"
	"github.com/spoor-audit/spoor/verify"
)

const origin = "example.com/test"

var smallSegments = chain.Options{SegmentBytes: 1500}

// acks maps each acknowledged sequence to its payload.
type acks map[uint64]string

func appendText(w *chain.Writer, j chain.Journal, key uint64, text string) (uint64, error) {
	return w.Append(j, key, len(text), func(dst []byte, _ chain.Header, _ []byte) []byte { return append(dst, text...) })
}

// work appends events with syncs, seals and rotations among them, until it has
// made the given number of commits or the writer fails.
func work(w *chain.Writer, random *rand.Rand, commits int, ack func(uint64, string)) error {
	key, err := w.OpenKey(chain.Key{Session: "s"})
	for ; err == nil && commits != 0; commits-- {
		written := acks{}
		for range 1 + random.IntN(3) {
			text := fmt.Sprint("event-", random.Uint64())
			sequence, err := appendText(w, chain.Journal(random.IntN(2)), key, text)
			if err != nil {
				return err
			}
			written[sequence] = text
		}
		commit := w.Sync
		if random.IntN(4) == 0 {
			commit = w.Seal
		}
		if err = commit(); err == nil {
			for sequence, text := range written {
				ack(sequence, text)
			}
		}
	}
	return err
}

// session opens a journal, works and shuts down.
func session(disk chain.Disk, seed uint64, commits int, acked acks) error {
	w, err := chain.Open(disk, smallSegments)
	if err != nil {
		return err
	}
	err = work(w, rand.New(rand.NewPCG(seed, 0)), commits, func(sequence uint64, text string) { acked[sequence] = text })
	return errors.Join(err, w.Close())
}

func create(t testing.TB, disk chain.Disk) {
	t.Helper()
	w, err := chain.Create(disk, origin, "", smallSegments)
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
}

func journalOf(disk chain.Disk) fs.FS {
	journal, _ := fs.Sub(disk, chain.JournalPath)
	return journal
}

// mustVerify fails unless the journal is valid and holds every acknowledged
// record. If it is closed, no key may be open, nor any count used twice.
func mustVerify(t testing.TB, disk chain.Disk, acked acks) *verify.Result {
	t.Helper()
	missing, counts := maps.Clone(acked), map[uint64]uint32{}
	result, err := verify.Journal(context.Background(), journalOf(disk), verify.Options{Visit: func(e *verify.Entry) error {
		switch h := e.Record.Header(); {
		case h.Kind == chain.KindKey:
			counts[h.Sequence] = 0
		case h.Kind == chain.KindKeyClose && counts[h.Key] == h.Count:
			delete(counts, h.Key)
		case h.Kind.IsEvent():
			if counts[h.Key]++; counts[h.Key] != h.Count {
				return fmt.Errorf("record %d has count %d, want %d", h.Sequence, h.Count, counts[h.Key])
			}
			if missing[h.Sequence] == string(e.Record.Payload()) {
				delete(missing, h.Sequence)
			}
		}
		return nil
	}})
	switch {
	case err != nil:
		t.Fatal(err)
	case !result.Valid():
		t.Fatalf("false alarm: %+v", result.Findings)
	case len(missing) > 0:
		t.Fatalf("acknowledged records are lost: %v", missing)
	case result.Head.Closed && len(counts) > 0:
		t.Fatalf("keys are left open: %v", counts)
	}
	return result
}

// unfinishedBytes returns what lies past the journal's unbroken run.
func unfinishedBytes(t testing.TB, disk chain.Disk) (rest []byte) {
	t.Helper()
	journal := journalOf(disk)
	head, headErr := chain.ReadHead(journal)
	listing, listErr := chain.List(journal)
	tail, err := chain.ReadTail(journal, head, listing)
	if err = errors.Join(headErr, listErr, err); err != nil {
		t.Fatal(err)
	}
	for _, extent := range tail.Rest {
		data, err := fs.ReadFile(journal, extent.Segment.Path())
		if err != nil {
			t.Fatal(err)
		}
		rest = append(rest, data[extent.Offset:]...)
	}
	return rest
}

// mustResume checks a journal that a writer left at any point, and restarts.
func mustResume(t testing.TB, disk chain.Disk, acked acks) *chain.Writer {
	t.Helper()
	before, rest := mustVerify(t, disk, acked), unfinishedBytes(t, disk)
	w, err := chain.Open(disk, smallSegments)
	if err != nil {
		t.Fatal(err)
	}
	r := w.Recovery()
	if (r == nil) != before.Head.Closed {
		t.Fatalf("closed: %v, recovery: %+v", before.Head.Closed, r)
	}
	if r == nil {
		return w
	}
	if r.HeadSize != before.Head.Size || r.Sequence != before.Last+1 || r.RestBytes != uint64(len(rest)) || r.RestHash != sha256.Sum256(rest) {
		t.Fatalf("head %d, last %d, %d unfinished bytes, but recorded %+v", before.Head.Size, before.Last, len(rest), r)
	}
	if saved, _ := fs.ReadFile(disk, r.RestPath); !bytes.Equal(saved, rest) {
		t.Fatalf("saved %q, want %q", saved, rest)
	}
	adopted := verify.Range{From: before.Head.Size + 1, Through: before.Last}
	after := mustVerify(t, disk, acked)
	if before.SealedThrough == before.Last {
		// The crashed writer's own seal vouches for the run, though no head did.
		if n := len(after.Adopted); n > 0 && after.Adopted[n-1].Through >= adopted.From {
			t.Fatalf("adopted %v, though %v is sealed", after.Adopted, adopted)
		}
	} else if adopted.From <= adopted.Through && !slices.ContainsFunc(after.Adopted, func(r verify.Range) bool {
		return r.From <= adopted.From && r.Through >= adopted.Through
	}) {
		t.Fatalf("adopted %v, want %v", after.Adopted, adopted)
	}
	return w
}

func mustCarryOn(t testing.TB, disk chain.Disk, acked acks) {
	t.Helper()
	acked = maps.Clone(acked)
	w := mustResume(t, disk, acked)
	err := work(w, rand.New(rand.NewPCG(1, 1)), 1, func(sequence uint64, text string) { acked[sequence] = text })
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	mustVerify(t, disk, acked)
}

func TestEachStepFails(t *testing.T) {
	t.Parallel()
	start := memdisk.New(nil)
	create(t, start)
	dryRun := memdisk.New(start.Files())
	if err := session(dryRun, 1, 12, acks{}); err != nil {
		t.Fatal(err)
	}
	if pairs := len(mustVerify(t, dryRun, nil).Pairs); pairs < 3 {
		t.Fatalf("the script makes only %d pairs", pairs)
	}
	failures := []error{io.ErrShortWrite, syscall.ENOSPC, syscall.EIO}
	for step := 1; step <= dryRun.Steps(); step++ {
		t.Run(fmt.Sprint(step), func(t *testing.T) {
			disk, acked, failure := memdisk.New(start.Files()), acks{}, failures[step%len(failures)]
			disk.FailAt(step, failure)
			if err := session(disk, 1, 12, acked); !errors.Is(err, failure) {
				t.Fatalf("the failure was swallowed: %v", err)
			}
			if disk.Steps() > step+1 {
				t.Fatalf("the writer made %d more changes after the failure", disk.Steps()-step)
			}
			random := rand.New(rand.NewPCG(uint64(step), 2))
			for range 3 {
				mustCarryOn(t, disk.AfterPowerLoss(random), acked)
			}
			// A restart without a power cut sees bytes that may not be durable.
			mustCarryOn(t, disk, acked)
			mustVerify(t, disk.AfterPowerLoss(random), acked)
		})
	}
}

// Failures strike recovery too, and the recovery from that.
func TestRepeatedFailures(t *testing.T) {
	t.Parallel()
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			disk, acked, random := memdisk.New(nil), acks{}, rand.New(rand.NewPCG(seed, 3))
			create(t, disk)
			for range 12 {
				disk.FailAt(1+random.IntN(70), syscall.EIO)
				if err := session(disk, random.Uint64(), -1, acked); !errors.Is(err, syscall.EIO) {
					t.Fatal(err)
				}
				if random.IntN(2) == 0 {
					disk = disk.AfterPowerLoss(random)
				}
				mustVerify(t, disk, acked)
			}
			mustCarryOn(t, disk, acked)
		})
	}
}

func TestInterruptedCreate(t *testing.T) {
	for step, random := 1, rand.New(rand.NewPCG(4, 4)); ; step++ {
		disk := memdisk.New(nil)
		disk.FailAt(step, syscall.EIO)
		if w, err := chain.Create(disk, origin+"/longer-name", "", smallSegments); err == nil {
			_ = w.Close() // which may meet the failure instead
			return
		}
		for _, disk := range []*memdisk.Disk{disk.AfterPowerLoss(random), disk} {
			if _, err := fs.Stat(disk, chain.JournalPath); err != nil {
				create(t, disk)
			}
			mustCarryOn(t, disk, acks{})
		}
	}
}
