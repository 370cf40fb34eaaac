package forge

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/verify"
)

// Harmed yields a case for each seed below rounds: some moment of a journal, with
// up to three harms. Its verdict is not known, and About says what was changed.
func Harmed(rounds uint64) iter.Seq[Case] {
	return func(yield func(Case) bool) {
		sample := NewSample()
		moments := slices.Concat(History(sample.New, 14), []*Log{sample.Live, sample.Fork}, History(sample.Crashed, 8))
		for seed := range rounds {
			m := &mutator{Rand: rand.New(rand.NewPCG(seed, 0)), moments: moments}
			m.harm()
			c := Case{Name: fmt.Sprint("seed ", seed), About: m.changes(), Log: m.log}
			if m.IntN(4) == 0 {
				c.Options = verify.Options{Checkpoints: []verify.Checkpoint{m.other().Checkpoint()}, Identity: m.other().Identity()}
			}
			if !yield(c) {
				return
			}
		}
	}
}

func (m *mutator) harm() {
	m.original = pick(m, m.moments...)
	m.log = m.original.Clone()
	m.places = m.original.Places()
	harms := 1 + m.IntN(3)
	if m.IntN(3) == 0 {
		pick(m, forgeries...)(m)
		harms--
	}
	for range harms {
		pick(m, damages...)(m)
	}
}

// A mutator harms a copy of one moment of a journal. The seed fixes its choices;
// keys and payloads differ from run to run.
type mutator struct {
	*rand.Rand
	moments  []*Log
	original *Log // the moment that was copied
	places   []Place
	log      *Log
}

func pick[T any](m *mutator, from ...T) T { return from[m.IntN(len(from))] }

// nearEnd picks from a list, and favours its end, where the rules are subtle.
func nearEnd[T any](m *mutator, from []T) T {
	return pick(m, from[pick(m, 0, max(0, len(from)-4)):]...)
}

func (m *mutator) other() *Log {
	i := slices.Index(m.moments, m.original) + m.IntN(9) - 4
	return pick(m, pick(m, m.moments...), m.moments[min(max(i, 0), len(m.moments)-1)])
}

func (m *mutator) file(log *Log) string {
	return pick(m, nearEnd(m, m.places).File(), pick(m, slices.Sorted(maps.Keys(log.Files))...))
}

// spot picks a file that exists, and an offset that is often a record's.
func (m *mutator) spot() (file string, offset int) {
	p := nearEnd(m, m.places)
	file = pick(m, p.File(), m.file(m.original), m.original.Head().Pair.ID(pick(m, chain.Journals[:]...)).Path())
	size := len(m.log.Files[file])
	m.log.Files[file] = slices.Clip(m.log.Files[file])
	return file, min(size, pick(m, p.Offset, p.End(), size, size, m.IntN(size+1)))
}

// scrap returns bytes that look more or less like a record.
func (m *mutator) scrap() []byte {
	r := slices.Clone(nearEnd(m, m.other().Places()).Record)
	switch m.IntN(6) {
	case 0:
		return r[:m.IntN(len(r))]
	case 1:
		return make([]byte, m.IntN(200))
	case 2:
		binary.BigEndian.PutUint64(r[8:], uint64(max(0, len(m.places)+m.IntN(6)-3)))
		FixChecksum(r[:chain.HeaderBytes])
	}
	return r
}

func (m *mutator) mask() byte { return 1 << pick(m, 0, 1, m.IntN(8)) }

// forgeries need a log that is still in order, and leave it so.
var forgeries = []func(*mutator){
	func(m *mutator) { m.log.Append(nearEnd(m, m.places)) },
	func(m *mutator) { m.log.Rebuild(nearEnd(m, m.places).Sequence(), nil) },
	func(m *mutator) {
		if victim := nearEnd(m, m.places); victim.Sequence() > m.places[len(m.places)-1].Segment.First {
			m.log.Rebuild(victim.Sequence(), func(p Place) bool { return p.Sequence() == victim.Sequence() })
		}
	},
	func(m *mutator) { // any field but length and sequence, with all later digests mended
		p := nearEnd(m, m.places)
		r := slices.Clone(p.Record)
		r[pick(m, 7, 23, 24, 32, 36, chain.HeaderBytes+m.IntN(len(r)-chain.HeaderBytes))] ^= m.mask()
		if r.Kind() == 0 || r.Kind() > chain.KindActionEvent {
			r[24] = byte(1 + m.IntN(8))
		}
		FixChecksum(r[:chain.HeaderBytes])
		m.log.Replace(p, r)
		m.log.Rehash(p.Sequence(), m.log.Size())
		if head := m.log.Head(); m.IntN(4) > 0 {
			head.Digest = m.log.At(head.Size).Digest()
			m.log.SignHead(head)
		}
	},
	func(m *mutator) { // a head that lies, signed with the stolen key
		head := m.log.Head()
		switch m.IntN(6) {
		case 0:
			head.Closed = !head.Closed
		case 1:
			head.Span = m.other().Head().Span
		case 2:
			head.Pair.Lengths[m.IntN(2)] += pick[int64](m, -1, 1, chain.MinRecordBytes)
		case 3:
			head.Size += pick(m, 1, ^uint64(0))
		case 4:
			head.Pair = m.other().Head().Pair
		default:
			head = m.other().Head()
		}
		m.log.SignHead(head)
	},
}

var damages = []func(*mutator){
	func(m *mutator) { m.log.Cut(m.spot()) },
	func(m *mutator) { delete(m.log.Files, m.file(m.original)) },
	func(m *mutator) { m.log.Files[chain.HeadPath] = m.other().Files[chain.HeadPath] },
	func(m *mutator) {
		if file, offset := m.spot(); offset > 0 {
			m.log.Flip(file, offset-1, m.mask())
		}
	},
	func(m *mutator) {
		file, offset := m.spot()
		scrap := m.scrap()
		m.log.Splice(file, offset, min(offset+pick(m, 0, 0, len(scrap)), len(m.log.Files[file])), scrap)
	},
	func(m *mutator) { // a file from another moment
		other := m.other()
		file := m.file(other)
		if data, ok := other.Files[file]; ok {
			m.log.Files[file] = data
		}
	},
	func(m *mutator) { // an extra file
		head := m.original.Head()
		id := chain.SegmentID{Journal: pick(m, chain.Journals[:]...), First: head.Size + pick[uint64](m, 0, 1, 1, 1, 2, 9)}
		header := chain.SegmentHeader{Log: head.Log, ID: id}.Encode()
		m.log.Files[id.Path()] = pick(m, nil, header[:m.IntN(len(header))], header, slices.Concat(header, m.scrap()), m.scrap(), m.original.Files[m.file(m.original)])
	},
	func(m *mutator) { // a file's header, with its checksums mended
		file := m.file(m.original)
		b, size := slices.Clone(m.log.Files[file]), chain.SegmentHeaderBytes
		if file == chain.HeadPath {
			size = len(m.original.Files[file])
		}
		if len(b) >= size {
			b[pick(m, 11, m.IntN(size))] ^= m.mask()
			FixChecksum(b[:16])
			FixChecksum(b[:size])
			m.log.Files[file] = b
		}
	},
}

func (m *mutator) changes() (text string) {
	for name, data := range m.log.Files {
		if before, ok := m.original.Files[name]; !ok || !bytes.Equal(before, data) {
			text += fmt.Sprintf("%s: from %d bytes to %d\n", name, len(before), len(data))
		}
	}
	return text
}
