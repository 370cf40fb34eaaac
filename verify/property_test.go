package verify_test

import (
	"bytes"
	"flag"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/forge"
	"github.com/spoor-audit/spoor/verify"
)

var rounds = flag.Int("rounds", 1000, "seeds for each property test")

// A damage harms one record of a log, and returns the lowest sequence that a
// verifier may blame. It leaves earlier offsets in the file as they are.
type damage func(random *rand.Rand, log *forge.Log, p forge.Place) (blame uint64)

var damages = []damage{
	func(random *rand.Rand, log *forge.Log, p forge.Place) uint64 {
		log.Flip(p.File(), p.Offset+random.IntN(len(p.Record)), byte(1+random.IntN(255)))
		return p.Sequence()
	},
	func(_ *rand.Rand, log *forge.Log, p forge.Place) uint64 {
		log.Replace(p)
		return p.Sequence()
	},
	func(_ *rand.Rand, log *forge.Log, p forge.Place) uint64 {
		log.Replace(p, make([]byte, len(p.Record)))
		return p.Sequence()
	},
	func(random *rand.Rand, log *forge.Log, p forge.Place) uint64 {
		log.Cut(p.File(), p.Offset+random.IntN(len(p.Record)))
		return p.Sequence()
	},
	func(random *rand.Rand, log *forge.Log, p forge.Place) uint64 {
		at := p.Offset + 1 + random.IntN(len(p.Record)-2)
		log.Splice(p.File(), at, at, bytes.Repeat([]byte{log.Files[p.File()][at] ^ 1}, 1+random.IntN(99)))
		return p.Sequence()
	},
	func(_ *rand.Rand, log *forge.Log, p forge.Place) uint64 {
		log.Replace(p, p.Record, p.Record)
		return p.Sequence() + 1
	},
}

func TestCombinedDamage(t *testing.T) {
	skipIfShort(t)
	original := sample().Final
	places := original.Places()
	for seed := range uint64(*rounds) {
		random := rand.New(rand.NewPCG(seed, 0))
		log, first := original.Clone(), uint64(chain.MaxSequence)
		victims := random.Perm(len(places))[:1+random.IntN(5)]
		slices.Sort(victims)
		for _, i := range slices.Backward(victims) {
			first = min(first, damages[random.IntN(len(damages))](random, log, places[i]))
		}
		result := checkProofs(t, original, log)
		if result.FirstBroken() != first {
			t.Fatalf("seed %d: harmed indexes %v, want first broken %d, got %+v", seed, victims, first, result.Findings)
		}
	}
}

// Edits with recomputed digests, mixed with other damage, may blur the first
// broken sequence. They must never make a forged record count as proven.
func TestForgeryIsNeverProven(t *testing.T) {
	skipIfShort(t)
	original := sample().Final
	events := slices.DeleteFunc(original.Places(), func(p forge.Place) bool { return !p.Kind().IsEvent() })
	for seed := range uint64(*rounds) {
		random := rand.New(rand.NewPCG(seed, 1))
		log, p := original.Clone(), events[random.IntN(len(events))]
		log.Flip(p.File(), p.Offset+chain.HeaderBytes, 1)
		if random.IntN(3) == 0 {
			log.Rebuild(p.Sequence(), nil)
		} else {
			log.Rehash(p.Sequence(), p.Sequence()+random.Uint64N(original.Size()-p.Sequence()+1))
		}
		places := log.Places()
		victims := random.Perm(len(places))[:random.IntN(3)]
		slices.Sort(victims)
		for _, i := range slices.Backward(victims) {
			damages[random.IntN(len(damages))](random, log, places[i])
		}
		if checkProofs(t, original, log).Valid() {
			t.Fatalf("seed %d: valid", seed)
		}
	}
}

// checkProofs verifies log, and fails unless each record that it calls proven
// was seen and is the original's.
func checkProofs(t *testing.T, original, log *forge.Log) *verify.Result {
	t.Helper()
	return checkProofsWith(t, original.Identity(), original, log)
}

func checkProofsWith(t *testing.T, identity *verify.Identity, original, log *forge.Log) *verify.Result {
	t.Helper()
	seen := map[uint64][]byte{}
	result := check(t, log, verify.Options{Identity: identity, Visit: func(e *verify.Entry) error {
		seen[e.Record.Sequence()] = slices.Clone(e.Record)
		return nil
	}})
	places := original.Places()
	for _, r := range result.Proven {
		for sequence := r.From; sequence <= r.Through; sequence++ {
			if sequence > uint64(len(places)) || !bytes.Equal(seen[sequence], places[sequence-1].Record) {
				t.Fatalf("record %d is not the original, but proven: %v, %+v", sequence, result.Proven, result.Findings)
			}
		}
	}
	return result
}

// FuzzJournal splices the fuzzer's bytes into a file. Only the original may pass.
func FuzzJournal(f *testing.F) {
	original := sample().Final
	names := slices.Sorted(maps.Keys(original.Files))
	f.Add(uint8(0), uint16(40), uint16(1), []byte{0xff})
	f.Add(uint8(1), uint16(33), uint16(0), []byte(original.At(23).Record))
	f.Add(uint8(4), uint16(0), uint16(500), original.Files[chain.HeadPath])
	f.Fuzz(func(t *testing.T, file uint8, offset, length uint16, insert []byte) {
		log, name := original.Clone(), names[int(file)%len(names)]
		size := len(log.Files[name])
		from := int(offset) % (size + 1)
		log.Splice(name, from, min(from+int(length), size), insert)
		if _, err := verify.Journal(t.Context(), log.FS(), verify.Options{}); err != nil {
			if _, err := chain.ParseHead(log.Files[chain.HeadPath]); err == nil {
				t.Fatalf("no verdict under a sound head")
			}
			return
		}
		if checkProofs(t, original, log).Valid() != bytes.Equal(log.Files[name], original.Files[name]) {
			t.Fatal("wrong verdict")
		}
	})
}
