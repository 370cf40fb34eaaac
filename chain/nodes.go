package chain

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"io/fs"
	"slices"
)

// A NodeID names the perfect subtree over leaves Index<<Level up to, but not
// including, (Index+1)<<Level. Leaf i is the digest of record i+1.
type NodeID struct {
	Level uint
	Index uint64
}

func (id NodeID) end() uint64 { return (id.Index + 1) << id.Level }

// Nodes returns the hashes of the given subtrees, from which inclusion and
// consistency proofs are made. It reads only the pairs in which they end, and
// vouches for nothing: check each proof against a verified root.
func Nodes(fsys fs.FS, ids []NodeID) ([]Digest, error) {
	listing, err := List(fsys)
	if err != nil {
		return nil, err
	}
	order := make([]int, len(ids))
	for i, id := range ids {
		if id.Level > 62 || id.Index >= MaxSequence>>id.Level {
			return nil, fmt.Errorf("no tree has node %d at level %d", id.Index, id.Level)
		}
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return cmp.Compare(ids[a].end(), ids[b].end()) })

	hashes := make([]Digest, len(ids))
	var c *cursor
	defer func() { c.close() }()
	var tree Frontier // of all leaves before the cursor's last
	for _, i := range order {
		end := ids[i].end()
		if first := listing.PairOf(end); c == nil || first > c.at.Pair.First {
			c.close()
			if c, tree, err = openPair(fsys, first); err != nil {
				return nil, err
			}
		}
		for c.at.Size < end {
			if c.at.Size > tree.size {
				tree.Append(0, c.at.Digest)
			}
			if _, err := c.mustNext(); err != nil {
				return nil, err
			}
		}
		hashes[i] = c.at.Digest
		for level := range int(ids[i].Level) {
			hashes[i] = HashChildren(&tree.nodes[tree.count()-1-level], &hashes[i])
		}
	}
	return hashes, nil
}

// MarshalText spells the size and the subtrees' roots, in base64.
func (f Frontier) MarshalText() ([]byte, error) {
	b := be.AppendUint64(nil, f.size)
	for _, node := range f.nodes[:f.count()] {
		b = append(b, node[:]...)
	}
	return base64.StdEncoding.AppendEncode(nil, b), nil
}

// UnmarshalText reads what [Frontier.MarshalText] wrote.
func (f *Frontier) UnmarshalText(text []byte) error {
	b, err := base64.StdEncoding.AppendDecode(nil, text)
	d := decoder{rest: b}
	read := Frontier{size: d.uint64()}
	if err != nil || d.short || read.size > MaxSequence || len(d.rest) != read.count()*DigestBytes {
		return malformed("frontier")
	}
	for i := range read.count() {
		read.nodes[i] = d.digest()
	}
	*f = read
	return nil
}
