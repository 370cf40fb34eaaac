package export

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/spoor-audit/spoor/chain"
)

// pieceWorkers is lower than workers, since pieces are large and links may be slow.
const pieceWorkers = 4

// A blob is an object that is named by its content: a piece or a list.
type blob struct {
	id    string
	hash  chain.Digest
	limit int
}

// addBlob stores content under its name. If other bytes have taken that name,
// it adds a copy under the name with a tilde and a random ending.
func (s logFolder) addBlob(ctx context.Context, b blob, content []byte) (added bool, err error) {
	name := s.path(piecesDir, b.id+versionSuffix)
	if added, err = s.add(ctx, name, content); added || err != nil {
		return added, err
	}
	if stored, err := s.get(ctx, Object{Name: name}, b.limit); err != nil || sha256.Sum256(stored) == b.hash {
		return false, err
	}
	return s.add(ctx, s.path(piecesDir, b.id+"~"+strings.ToLower(rand.Text())+versionSuffix), content)
}

// A blobIndex finds every version and copy of a log's blobs.
type blobIndex struct {
	logFolder
	copies map[string][]Object // nil if the pieces were not listed

	lost      sync.Map              // the ids of blobs that were asked for in vain
	lostLists map[chain.Digest]bool // the lists that are known to lead to one
}

func (s logFolder) indexBlobs(ctx context.Context) (*blobIndex, error) {
	index := &blobIndex{logFolder: s, copies: map[string][]Object{}, lostLists: map[chain.Digest]bool{}}
	for o, err := range s.listContent(ctx, piecesDir) {
		if err != nil {
			return nil, err
		}
		id, _, _ := strings.Cut(strings.TrimSuffix(path.Base(o.Name), versionSuffix), "~")
		index.copies[id] = append(index.copies[id], o)
	}
	return index, nil
}

// fetch returns the first copy that has the right hash.
func (x *blobIndex) fetch(ctx context.Context, b blob) ([]byte, error) {
	copies := x.copies[b.id]
	if x.copies == nil || len(copies) == 0 && x.layout.hides(piecesDir) {
		copies = []Object{{Name: x.path(piecesDir, b.id+versionSuffix)}}
	}
	for _, o := range copies {
		content, err := x.get(ctx, o, b.limit)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		} else if sha256.Sum256(content) == b.hash {
			return content, nil
		}
	}
	x.lost.Store(b.id, true)
	return nil, fmt.Errorf("%w: %s is missing or changed", errBadMirror, x.path(piecesDir, b.id+versionSuffix))
}

// lacksPartOf reports whether a list leads to a blob that is known to be lost. It
// fetches no piece, and no list that it has found wanting before.
func (x *blobIndex) lacksPartOf(ctx context.Context, list pieceList) bool {
	var passed []chain.Digest
	isLost := func(p piece) bool {
		_, lost := x.lost.Load(p.blob().id)
		return lost
	}
	for !slices.ContainsFunc(list.pieces, isLost) && !x.lostLists[list.earlier] {
		if list.earlier == (chain.Digest{}) {
			return false
		}
		passed = append(passed, list.earlier)
		content, err := x.fetch(ctx, listBlob(list.earlier))
		if errors.Is(err, errBadMirror) {
			break
		}
		if list, err = parseList(content); err != nil {
			return false // the caller finds out why
		}
	}
	for _, hash := range passed {
		x.lostLists[hash] = true
	}
	return true
}

// allPieces follows a list back through the earlier ones. It makes sure that the
// pieces of each segment follow one another from offset 0, and returns the
// segments' lengths.
func (x *blobIndex) allPieces(ctx context.Context, list pieceList) ([]piece, map[chain.SegmentID]int64, error) {
	parts, count := [][]piece{list.pieces}, 0
	for list.earlier != (chain.Digest{}) {
		content, err := x.fetch(ctx, listBlob(list.earlier))
		if err == nil {
			list, err = parseList(content)
		}
		if err != nil {
			return nil, nil, err
		}
		count += len(list.pieces)
		if count > maxObjects {
			return nil, nil, fmt.Errorf("%w: it names more than %d pieces", errBadMirror, maxObjects)
		}
		parts = append(parts, list.pieces)
	}
	slices.Reverse(parts)
	pieces, lengths := slices.Concat(parts...), map[chain.SegmentID]int64{}
	for _, p := range pieces {
		if p.offset != lengths[p.segment] || len(lengths) > 2*chain.MaxSegments {
			return nil, nil, fmt.Errorf("%w: the pieces of %s do not fit together", errBadMirror, p.segment.Path())
		}
		lengths[p.segment] = p.end()
	}
	return pieces, lengths, nil
}
