package chain

import (
	"crypto/sha256"
	"math/bits"
)

// A Frontier is the right edge of an RFC 6962 Merkle tree: the roots of its
// perfect subtrees, largest first. The zero value is the empty tree.
//
// The Merkle libraries allocate for each node, which a verifier cannot afford;
// the tests compare this one with them.
type Frontier struct {
	size  uint64
	nodes [63]Digest
}

func (f *Frontier) count() int { return bits.OnesCount64(f.size) }

// Size returns the number of leaves.
func (f *Frontier) Size() uint64 { return f.size }

// Append adds a perfect subtree of 2^level leaves, which must divide Size.
// A record's digest is a subtree of level 0.
func (f *Frontier) Append(level int, node Digest) {
	n := f.count()
	for carry := f.size >> level; carry&1 == 1; carry >>= 1 {
		n--
		node = HashChildren(&f.nodes[n], &node)
		f.nodes[n] = Digest{} // so that equal trees compare equal
	}
	f.nodes[n] = node
	f.size += 1 << level
}

// Root returns the tree's root hash.
func (f *Frontier) Root() Digest {
	if f.size == 0 {
		return sha256.Sum256(nil)
	}
	root := f.nodes[f.count()-1]
	for i := f.count() - 2; i >= 0; i-- {
		root = HashChildren(&f.nodes[i], &root)
	}
	return root
}

// HashChildren returns the hash of the inner node with these children.
func HashChildren(left, right *Digest) Digest {
	b := [1 + 2*DigestBytes]byte{1}
	copy(b[1:], left[:])
	copy(b[1+DigestBytes:], right[:])
	return sha256.Sum256(b[:])
}
