package checkpoint

import (
	"fmt"
	"io/fs"

	"github.com/transparency-dev/merkle/compact"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"github.com/spoor-audit/spoor/chain"
)

// ProveConsistency returns the RFC 6962 proof that c extends the journal's
// first oldSize records, which may be any number up to c.Size. The proof is
// empty at either end of that range.
//
// It reads only the segments that it needs. If those do not lead to c's root,
// the error wraps [ErrBadProof] or [chain.ErrDamaged], so a proof that is
// returned can be refused only by someone who has seen another log.
func ProveConsistency(journal fs.FS, oldSize uint64, c Checkpoint) ([]chain.Digest, error) {
	if oldSize > c.Size || c.Size > chain.MaxSequence {
		return nil, fmt.Errorf("a log of %d records cannot extend one of %d", c.Size, oldSize)
	}
	if oldSize == 0 || oldSize == c.Size {
		return nil, nil
	}
	nodes, err := proof.Consistency(oldSize, c.Size)
	if err != nil {
		return nil, err
	}
	oldNodes := compact.RangeNodes(0, oldSize, nil)
	path, oldHashes, err := readPath(journal, nodes, oldNodes)
	if err != nil {
		return nil, err
	}
	var old chain.Frontier
	for i, id := range oldNodes {
		old.Append(int(id.Level), oldHashes[i])
	}
	if err := CheckConsistency(Checkpoint{c.Origin, oldSize, old.Root()}, c, path); err != nil {
		return nil, err
	}
	return path, nil
}

// CheckConsistency checks a proof that newer extends older.
func CheckConsistency(older, newer Checkpoint, path []chain.Digest) error {
	if older.Origin != newer.Origin {
		return fmt.Errorf("the older checkpoint %w", ErrOtherLog)
	}
	if proof.VerifyConsistency(rfc6962.DefaultHasher, older.Size, newer.Size, hashBytes(path), older.Root[:], newer.Root[:]) != nil {
		return fmt.Errorf("%w: from %d records to %d", ErrBadProof, older.Size, newer.Size)
	}
	return nil
}

// readPath makes a proof from its nodes, and reads the extra ones in the same pass.
func readPath(journal fs.FS, nodes proof.Nodes, extra []compact.NodeID) (path, extraHashes []chain.Digest, err error) {
	var ids []chain.NodeID
	for _, id := range append(extra[:len(extra):len(extra)], nodes.IDs...) {
		ids = append(ids, chain.NodeID(id))
	}
	hashes, err := chain.Nodes(journal, ids)
	if err != nil {
		return nil, nil, err
	}
	folded, err := nodes.Rehash(hashBytes(hashes[len(extra):]), rfc6962.DefaultHasher.HashChildren)
	for _, hash := range folded {
		path = append(path, chain.Digest(hash))
	}
	return path, hashes[:len(extra)], err
}

func hashBytes(digests []chain.Digest) [][]byte {
	hashes := make([][]byte, len(digests))
	for i := range digests {
		hashes[i] = digests[i][:]
	}
	return hashes
}
