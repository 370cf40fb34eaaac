package verify_test

import (
	"slices"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/verify"
)

func TestEverySizeIsCompared(t *testing.T) {
	log := sample().Final
	var all []verify.Checkpoint
	var tree chain.Frontier
	for _, p := range log.Places() {
		tree.Append(0, p.Digest())
		all = append(all, verify.Checkpoint{Size: tree.Size(), Root: tree.Root()})
	}
	if result := check(t, log, verify.Options{Checkpoints: all}); !result.Valid() || result.Covered != log.Size() || result.Root != tree.Root() || !result.OldestUncovered.IsZero() {
		t.Fatalf("got %+v", result)
	}
	for i := range all {
		wrong := slices.Clone(all)
		wrong[i].Root[0]++
		result := check(t, log, verify.Options{Checkpoints: wrong})
		if size := all[i].Size; result.FirstBroken() != size || result.Findings[0].Cause != verify.Forked || result.Covered != size-1 || result.IsProven(size) {
			t.Fatalf("size %d: got %+v", size, result)
		}
	}
}

func TestOldestUncoveredSeesThroughClockSteps(t *testing.T) {
	log := sample().Final
	var tree chain.Frontier
	for _, p := range log.Places()[:8] {
		tree.Append(0, p.Digest())
	}
	// The clock stepped back after record 11.
	want := time.Unix(0, log.At(12).Time())
	result := check(t, log, verify.Options{Checkpoints: []verify.Checkpoint{{Size: 8, Root: tree.Root()}}})
	if !result.OldestUncovered.Equal(want) || log.At(9).Time() <= log.At(12).Time() {
		t.Errorf("got %v, want %v", result.OldestUncovered, want)
	}
}

func TestCheckpointVouchesPastDamagedSeal(t *testing.T) {
	log := sample().Final.Clone()
	seal := log.At(32)
	log.Flip(seal.File(), seal.End()-40, 1)
	if result := check(t, log, verify.Options{}); result.IsProven(40) {
		t.Errorf("proven without a chain of keys: %v", result.Proven)
	}
	result := check(t, log, verify.Options{Checkpoints: []verify.Checkpoint{sample().Final.Checkpoint()}})
	if want := []verify.Range{{From: 1, Through: 31}, {From: 33, Through: log.Size()}}; !slices.Equal(result.Proven, want) {
		t.Errorf("proven %v, want %v", result.Proven, want)
	}
}

func TestFromReadsOnlyWhatIsNew(t *testing.T) {
	s := sample()
	from, pair := s.Live.Checkpoint(), s.Live.Head().Pair.First
	opts := verify.Options{From: &from, Checkpoints: []verify.Checkpoint{s.Stopped.Checkpoint()}, Identity: s.Final.Identity()}

	result, err := verify.Journal(t.Context(), deniedFS{s.Final.FS(), actions2}, opts)
	if err != nil || !result.Valid() || result.First != pair || result.Covered != from.Size || result.Root != s.Final.Checkpoint().Root {
		t.Fatalf("got %+v, %v", result, err)
	}
	if result := check(t, s.Fork, opts); result.First != 1 || result.FirstBroken() != s.Stopped.Size()+1 || result.Findings[0].Cause != verify.Forked {
		t.Errorf("a fork gave %+v", result)
	}
	if result := check(t, s.Early, opts); result.FirstBroken() != s.Early.Size()+1 || result.Findings[0].Cause != verify.RolledBack {
		t.Errorf("a rollback gave %+v", result)
	}

	// The state that a run starts from is only as good as the checkpoint.
	forged := s.Final.Clone()
	forged.Flip(forged.At(23).File(), forged.At(23).Offset+chain.HeaderBytes, 1)
	forged.Rebuild(23, nil)
	if result := check(t, forged, opts); result.Valid() {
		t.Error("a rebuilt journal passed")
	}
}
