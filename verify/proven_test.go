package verify_test

import (
	"slices"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/forge"
	"github.com/spoor-audit/spoor/verify"
)

func TestAnotherLogCannotHideItsFirstRecord(t *testing.T) {
	log := forge.NewSample().Final
	first := log.At(1)
	log.Replace(first, []byte("x"), first.Record)
	result := check(t, log, verify.Options{Identity: sample().Final.Identity()})
	if len(result.Proven) > 0 || result.Findings[0].Cause != verify.Foreign {
		t.Errorf("proven %v, findings %+v", result.Proven, result.Findings)
	}
}

func TestOnlyRecordOneAnchorsTheKeys(t *testing.T) {
	log := sample().Final.Clone()
	p := log.At(22)
	log.Splice(p.File(), p.Offset+24, p.Offset+25, []byte{byte(chain.KindOrigin)})
	forge.FixChecksum(log.Files[p.File()][p.Offset : p.Offset+chain.HeaderBytes])
	log.Rebuild(18, nil)
	checkProofsWith(t, nil, sample().Final, log)
}

func TestSealedThroughStopsAtAFork(t *testing.T) {
	s := sample()
	result := check(t, s.Fork, verify.Options{Checkpoints: []verify.Checkpoint{s.Stopped.Checkpoint(), s.Final.Checkpoint()}})
	if result.SealedThrough != s.Stopped.Size() {
		t.Errorf("sealed through %d, proven %v", result.SealedThrough, result.Proven)
	}
}

// The rest may hold anything but a seal, even a record that claims the place of
// one in the other file.
func TestRestDoesNotDisplaceARecord(t *testing.T) {
	log := sample().Early.Clone()
	stale := slices.Clone(log.At(4).Record)
	copy(stale[8:16], log.At(log.Size()).Record[8:])
	forge.FixChecksum(stale[:chain.HeaderBytes])
	actions := log.Head().Pair.ID(chain.Actions).Path()
	log.Files[actions] = slices.Concat(log.Files[actions], stale)
	if result := check(t, log, verify.Options{}); !result.Valid() {
		t.Errorf("%+v", result.Findings)
	}
}
