package export

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strings"

	"github.com/spoor-audit/spoor/chain"
)

const (
	pieceBytes = 4 << 20
	// A manifest with more pieces than this moves them into lists, so that it
	// stays small and a restore reads few objects in a row.
	manifestPieces = 64
	listPieces     = 4096
	maxListBytes   = 1 << 20

	manifestTitle = "spoor manifest v1"
	listTitle     = "spoor list v1"
)

var errBadMirror = errors.New("the mirror is damaged")

// A piece is a stretch of one segment.
type piece struct {
	segment        chain.SegmentID
	offset, length int64
	hash           chain.Digest
}

func (p piece) end() int64 { return p.offset + p.length }

func (p piece) blob() blob {
	return blob{fmt.Sprintf("%020d-%s-%010d-%s", p.segment.First, p.segment.Journal, p.offset, p.hash), p.hash, int(p.length)}
}

// An inventory names the pieces of a journal, oldest first: those of an earlier
// list, then its own.
type inventory struct {
	earlier chain.Digest // that list's hash, or zero
	pieces  []piece
}

func listBlob(hash chain.Digest) blob { return blob{"list-" + hash.String(), hash, maxListBytes} }

func (v inventory) lines() string {
	var b strings.Builder
	if v.earlier != (chain.Digest{}) {
		fmt.Fprintf(&b, "list %s\n", v.earlier)
	}
	for _, p := range v.pieces {
		fmt.Fprintf(&b, "piece %d %s %d %d %s\n", p.segment.First, p.segment.Journal, p.offset, p.length, p.hash)
	}
	return b.String()
}

// asList returns the inventory as an object of its own.
func (v inventory) asList() (blob, []byte) {
	content := []byte(listTitle + "\n" + v.lines())
	return listBlob(sha256.Sum256(content)), content
}

func parseList(content []byte) (inventory, error) {
	lines, ok := strings.CutPrefix(string(content), listTitle+"\n")
	if !ok {
		return inventory{}, fmt.Errorf("%w: a list of pieces is malformed", errBadMirror)
	}
	return parseInventory(lines)
}

// parseInventory encodes again and compares, so it need not check each field's spelling.
func parseInventory(lines string) (inventory, error) {
	var v inventory
	for line := range strings.Lines(lines) {
		var p piece
		var journal, hash string
		if _, err := fmt.Sscanf(line, "list %s\n", &hash); err == nil {
			v.earlier = parseDigest(hash)
			continue
		}
		_, err := fmt.Sscanf(line, "piece %d %s %d %d %s\n", &p.segment.First, &journal, &p.offset, &p.length, &hash)
		if p.hash = parseDigest(hash); journal == chain.Actions.String() {
			p.segment.Journal = chain.Actions
		}
		if err != nil || p.segment.First == 0 || p.segment.First > chain.MaxSequence ||
			p.length <= 0 || p.length > pieceBytes || p.offset < 0 || p.offset > chain.MaxSegmentBytes-p.length {
			break
		}
		v.pieces = append(v.pieces, p)
	}
	if v.lines() != lines {
		return inventory{}, fmt.Errorf("%w: a list of pieces is malformed", errBadMirror)
	}
	return v, nil
}

func parseDigest(text string) (d chain.Digest) {
	b, _ := hex.DecodeString(text) // the caller encodes again and compares
	copy(d[:], b)
	return d
}

// A manifest says how to rebuild the journal as it was under one head. It is
// stored as a signed note, so that only the log's key can steer later exports.
type manifest struct {
	origin string
	head   chain.Head
	inventory
}

func (m manifest) text() string {
	return fmt.Sprintf("%s\norigin %s\nhead %s\n%s", manifestTitle, m.origin, base64.StdEncoding.EncodeToString(m.head.Encode()), m.lines())
}

func parseManifest(text string) (m manifest, err error) {
	malformed := fmt.Errorf("%w: a manifest is malformed", errBadMirror)
	lines := strings.SplitN(text, "\n", 4)
	if len(lines) < 4 {
		return m, malformed
	}
	m.origin = strings.TrimPrefix(lines[1], "origin ")
	head, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(lines[2], "head ")) // ParseHead refuses what is left
	if m.head, err = chain.ParseHead(head); errors.As(err, new(*chain.VersionError)) {
		return m, err
	} else if err != nil {
		return m, malformed
	}
	if m.inventory, err = parseInventory(lines[3]); err != nil || m.text() != text {
		return m, malformed
	}
	return m, nil
}
