package checkpoint_test

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	formats "github.com/transparency-dev/formats/proof"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
)

func tlogHashes[H ~[32]byte](path []H) (hashes []tlog.Hash) {
	for _, hash := range path {
		hashes = append(hashes, tlog.Hash(hash))
	}
	return hashes
}

// The log spans several segments, and x/mod's tlog is the judge.
func TestProofsAtEveryPairOfSizes(t *testing.T) {
	log := witnesstest.NewLog(t, 32)
	for size := uint64(1); size <= log.Size(); size++ {
		c, signed := log.Checkpoint(size), log.Signed(size)
		for n := uint64(1); n <= size; n++ {
			old := log.Checkpoint(n)
			path := must.Get(checkpoint.ProveConsistency(log.Journal(), n, c))
			if err := errors.Join(tlog.CheckTree(tlogHashes(path), int64(size), tlog.Hash(c.Root), int64(n), tlog.Hash(old.Root)), checkpoint.CheckConsistency(old, c, path)); err != nil {
				t.Fatalf("from %d to %d: %v", n, size, err)
			}
			if old.Root[0]++; !errors.Is(checkpoint.CheckConsistency(old, c, path), checkpoint.ErrBadProof) {
				t.Fatalf("from another log of %d to %d passed", n, size)
			}
			path = must.Get(checkpoint.Prove(log.Journal(), n, signed)).Path
			if err := tlog.CheckRecord(tlogHashes(path), int64(size), tlog.Hash(c.Root), int64(n-1), tlog.Hash(log.Digest(n))); err != nil {
				t.Fatalf("record %d in %d: %v", n, size, err)
			}
			if !errors.Is(checkpoint.CheckInclusion(log.Digest(n), n-1, c, path), checkpoint.ErrBadProof) {
				t.Fatalf("record %d in %d passed as the one before", n, size)
			}
		}
	}
}

func TestProofsOutsideTheLog(t *testing.T) {
	log := witnesstest.NewLog(t, 3)
	c := log.Checkpoint(log.Size())
	if path, err := checkpoint.ProveConsistency(log.Journal(), 0, c); len(path) != 0 || err != nil {
		t.Errorf("from size 0: %v, %v; want the empty proof", path, err)
	}
	if _, err := checkpoint.ProveConsistency(log.Journal(), c.Size+1, c); err == nil {
		t.Error("a log was proved to extend a longer one")
	}
	for _, sequence := range []uint64{0, c.Size + 1} {
		if _, err := checkpoint.Prove(log.Journal(), sequence, log.Signed(c.Size)); err == nil {
			t.Errorf("record %d was proved", sequence)
		}
	}
	other := c
	if other.Origin = "example.com/other"; !errors.Is(checkpoint.CheckConsistency(other, c, nil), checkpoint.ErrOtherLog) {
		t.Error("one log extends another")
	}
}

func TestNoProofFromTheWrongJournal(t *testing.T) {
	log := witnesstest.NewLog(t, 5)
	backup, fork := log.Copy(), log.Copy()
	log.Grow(20)
	fork.Grow(25)
	damaged := log.Copy()
	segment := filepath.Join(damaged.Home.Journal(), chain.SegmentID{Journal: chain.Actions, First: 1}.Path())
	content := must.Get(os.ReadFile(segment))
	content[chain.SegmentHeaderBytes+chain.HeaderBytes] ^= 1
	if err := os.WriteFile(segment, content, 0o600); err != nil {
		t.Fatal(err)
	}
	for wrong, want := range map[*witnesstest.Log]error{backup: chain.ErrDamaged, fork: checkpoint.ErrBadProof, damaged: chain.ErrDamaged} {
		if _, err := checkpoint.ProveConsistency(wrong.Journal(), 5, log.Checkpoint(log.Size())); !errors.Is(err, want) {
			t.Errorf("consistency: got %v, want %v", err, want)
		}
		if _, err := checkpoint.Prove(wrong.Journal(), 5, log.Signed(log.Size())); !errors.Is(err, want) {
			t.Errorf("inclusion: got %v, want %v", err, want)
		}
	}
}

func TestAProofIsAStandardTlogProof(t *testing.T) {
	log := witnesstest.NewLog(t, 20)
	c, signed := log.Checkpoint(log.Size()), log.Signed(log.Size())
	for sequence := uint64(1); sequence <= c.Size; sequence++ {
		encoded := must.Get(checkpoint.Prove(log.Journal(), sequence, signed)).Encode()
		var theirs formats.TLogProof
		if err := theirs.Unmarshal(encoded); err != nil || theirs.Index != sequence-1 || !bytes.Equal(theirs.Checkpoint, signed) {
			t.Fatalf("record %d: index %d, %v", sequence, theirs.Index, err)
		}
		if err := tlog.CheckRecord(tlogHashes(theirs.Hashes), int64(c.Size), tlog.Hash(c.Root), int64(theirs.Index), tlog.RecordHash(theirs.ExtraData)); err != nil {
			t.Fatalf("record %d: %v", sequence, err)
		}
		ours := must.Get(checkpoint.ParseProof(encoded))
		if got, err := ours.Check(log.Trust); got != c || ours.Record.Digest() != log.Digest(sequence) {
			t.Fatalf("record %d: %v, %v", sequence, got, err)
		}
	}
}

func TestProofOfALogStartedAfresh(t *testing.T) {
	log := witnesstest.NewLog(t, 1)
	p := must.Get(checkpoint.Prove(log.Journal(), 1, log.Signed(log.Size())))
	log.Trust.FirstDigest[0]++
	if _, err := p.Check(log.Trust); !errors.Is(err, checkpoint.ErrOtherLog) {
		t.Errorf("got %v", err)
	}
}

func TestProofOfTheLargestRecord(t *testing.T) {
	log := witnesstest.NewLog(t, 1)
	sequence := log.Size() + 2
	log.GrowBy(1, chain.MaxPayloadBytes)
	p := must.Get(checkpoint.ParseProof(must.Get(checkpoint.Prove(log.Journal(), sequence, log.Signed(log.Size()))).Encode()))
	if _, err := p.Check(log.Trust); err != nil || len(p.Record) != chain.MaxRecordBytes {
		t.Errorf("a record of %d bytes: %v", len(p.Record), err)
	}
}

func TestAChangedProofFails(t *testing.T) {
	log := witnesstest.NewLog(t, 8)
	good := must.Get(checkpoint.Prove(log.Journal(), 4, log.Signed(log.Size()))).Encode()
	lines := strings.SplitAfter(string(good), "\n")
	changed := []string{
		strings.Join(slices.Delete(slices.Clone(lines), 1, 2), ""),
		strings.Join(slices.Delete(slices.Clone(lines), 3, 4), ""),
		strings.Join(slices.Insert(slices.Clone(lines), 3, lines[3]), ""),
		strings.Join(slices.Insert(slices.Clone(lines), 3, strings.Repeat(lines[3], 64)), ""),
		strings.Replace(string(good), "index 3", "index 03", 1),
	}
	// The last character of a signature has spare bits, which notes ignore.
	for i := range len(good) - len("A=\n") {
		flipped := bytes.Clone(good)
		flipped[i] ^= 1
		changed = append(changed, string(flipped), string(good[:i]))
	}
	for _, text := range changed {
		if p, err := checkpoint.ParseProof([]byte(text)); err == nil {
			if _, err := p.Check(log.Trust); err == nil {
				t.Fatalf("this passed:\n%s", text)
			}
		}
	}
}

func FuzzParseProof(f *testing.F) {
	log := witnesstest.NewLog(f, 3)
	f.Add(must.Get(checkpoint.Prove(log.Journal(), 3, log.Signed(log.Size()))).Encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		p, err := checkpoint.ParseProof(data)
		if err != nil {
			return
		}
		if _, err := p.Check(log.Trust); err == nil && p.Record.Digest() != log.Digest(p.Record.Sequence()) {
			t.Errorf("a forged record passed: %q", data)
		}
	})
}
