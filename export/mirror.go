package export

import (
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
)

// maxManifestTries bounds how many manifests are read to find a good one.
const maxManifestTries = 32

// A mirror copies a journal's bytes to one store.
type mirror struct {
	logFolder
	journal *trackedJournal
	// base is the newest manifest that the journal extends, or nil.
	base *manifest
	// shipped counts the journal's bytes that this run added.
	shipped atomic.Int64
}

// findBase looks for a manifest to go on from. The log's key must have signed
// it, and its head must be part of the journal's history.
func (m *mirror) findBase(ctx context.Context, trust *checkpoint.Trust) error {
	head, err := chain.ReadHead(m.journal.FS)
	if err != nil {
		return nil // the verifier will say what is wrong
	}
	tries := 0
	for o, err := range m.listContent(ctx, manifestsDir) {
		if err != nil {
			return err
		}
		if t, ok := treeInName(o.Name); !ok || t.size > head.Size {
			continue
		}
		signed, err := m.get(ctx, o, checkpoint.MaxNoteBytes)
		if err != nil {
			return err
		}
		text, _ := trust.OpenText(signed) // a refused note has no text to parse
		found, err := parseManifest(text)
		if err == nil && found.origin == trust.Origin && found.head.Size <= head.Size && found.head.IsIn(m.journal.FS) {
			m.base = &found
			break
		}
		tries++
		if tries == maxManifestTries {
			break
		}
	}
	return nil
}

// repair fetches every piece under the base, and adds again those that are lost
// or changed. A base that does not describe the journal is dropped, so that
// [mirror.ship] starts afresh. It reports whether anything was wrong.
func (m *mirror) repair(ctx context.Context, pairs []chain.Pair) (damaged bool, err error) {
	if m.base == nil {
		return false, nil
	}
	index := m.indexBlobs(ctx)
	pieces, lengths, err := index.allPieces(ctx, m.base.pieceList)
	if err == nil && !hasLengths(lengths, pairs, m.base.head.Pair) {
		err = errBadMirror
	}
	var lost atomic.Bool
	if err == nil {
		err = inParallel(len(pieces), pieceWorkers, func(i int) error {
			content, err := readPiece(m.journal.FS, pieces[i])
			if err != nil {
				return err
			} else if sha256.Sum256(content) != pieces[i].hash {
				return errBadMirror
			}
			if _, err = index.fetch(ctx, pieces[i].blob()); errors.Is(err, errBadMirror) {
				lost.Store(true)
				return m.addPiece(ctx, pieces[i], content)
			}
			return err
		})
	}
	if errors.Is(err, errBadMirror) {
		m.base = nil
		return true, nil
	}
	return lost.Load(), err
}

// hasLengths reports whether lengths are those of the pairs, up to last.
func hasLengths(lengths map[chain.SegmentID]int64, pairs []chain.Pair, last chain.Pair) bool {
	// The journal's own copy of the last pair may have grown since.
	pairs = slices.DeleteFunc(slices.Clone(pairs), func(p chain.Pair) bool { return p.First >= last.First })
	pairs = append(pairs, last)
	return len(lengths) == 2*len(pairs) && !slices.ContainsFunc(pairs, func(p chain.Pair) bool {
		return p.Lengths != [2]int64{lengths[p.ID(chain.Sessions)], lengths[p.ID(chain.Actions)]}
	})
}

// ship adds the pieces that the base lacks, and then a manifest. The pairs must
// reach back to the base's.
func (m *mirror) ship(ctx context.Context, signer *checkpoint.Signer, t tree, head chain.Head, pairs []chain.Pair, now time.Time) error {
	next := manifest{origin: signer.Origin(), head: head}
	var from chain.Pair
	if m.base != nil {
		if m.base.head.Size == head.Size {
			return nil
		}
		next.pieceList, from = m.base.pieceList, m.base.head.Pair
	}
	fresh := cutPieces(pairs, from)
	err := inParallel(len(fresh), pieceWorkers, func(i int) error {
		content, err := m.journal.reread(fresh[i])
		if err != nil {
			return err
		}
		fresh[i].hash = sha256.Sum256(content)
		return m.addPiece(ctx, fresh[i], content)
	})
	if err != nil {
		return err
	}
	next.pieces = slices.Concat(next.pieces, fresh)
	for len(next.pieces) > manifestPieces {
		n := min(len(next.pieces), listPieces)
		list, content := pieceList{next.earlier, next.pieces[:n]}.asList()
		if _, err := m.addBlob(ctx, list, content); err != nil {
			return err
		}
		next.pieceList = pieceList{list.hash, next.pieces[n:]}
	}
	signed, err := signer.SignText(ctx, next.text())
	if err != nil {
		return err
	}
	added, err := m.add(ctx, m.manifestName(t, 0), signed)
	if !added && err == nil {
		_, err = m.add(ctx, m.manifestName(t, uint64(now.UnixNano())), signed)
	}
	return err
}

// manifestName takes 0 for a tree's first manifest, which can thus be fetched
// without a listing. A later one repairs that, and its time puts it in front.
func (s logFolder) manifestName(t tree, nanoseconds uint64) string {
	return s.path(manifestsDir, t.namePrefix()+"-"+newestFirst(nanoseconds)+versionSuffix)
}

func (m *mirror) addPiece(ctx context.Context, p piece, content []byte) error {
	added, err := m.addBlob(ctx, p.blob(), content)
	if added {
		m.shipped.Add(p.length)
	}
	return err
}

// cutPieces divides what the pairs hold beyond from. The cuts are at fixed
// offsets, so that a run that was killed and the next agree on most of them.
func cutPieces(pairs []chain.Pair, from chain.Pair) (pieces []piece) {
	for _, pair := range pairs {
		for _, j := range chain.Journals {
			var offset int64
			if pair.First < from.First {
				continue
			} else if pair.First == from.First {
				offset = from.Lengths[j]
			}
			for offset < pair.Lengths[j] {
				end := min(offset-offset%pieceBytes+pieceBytes, pair.Lengths[j])
				pieces = append(pieces, piece{segment: pair.ID(j), offset: offset, length: end - offset})
				offset = end
			}
		}
	}
	return pieces
}
