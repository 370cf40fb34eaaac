package verify

import (
	"errors"

	"github.com/spoor-audit/spoor/chain"
)

// ErrNoJournal means that the folder has neither a head nor a segment.
var ErrNoJournal = errors.New("no journal here")

// Options add checks and observers to a run. The zero value checks the chain,
// the seals and the head.
type Options struct {
	// Identity is the log that the journal must be.
	Identity *Identity
	// Checkpoints are compared with the journal. Fetch them before the run, or
	// a live journal may seem to be behind them.
	Checkpoints []Checkpoint
	// From skips the pairs before the one that holds record From.Size, which
	// is compared like any checkpoint. Checkpoints that end in the skipped
	// pairs are ignored. If the journal does not match From, the run starts
	// again at record 1.
	From *Checkpoint
	// After takes the place of From. It skips all that an earlier valid run has
	// read, and checkpoints that end before that. If the journal does not go on
	// from there, the run starts again at record 1.
	After *Bookmark
	// Visit is called for each record that can be read, in sequence order, on
	// the calling goroutine. Only the Result says whether it is proven. If the
	// run starts again at record 1, as under From or After, the earlier visits are void.
	Visit func(*Entry) error
	// Progress is called now and then with the bytes read and their total.
	Progress func(done, total int64)
}

// A Bookmark is the state of a valid run at its head. A later run takes it on
// trust, so keep it where the journal's writer cannot change it.
type Bookmark struct {
	Origin      chain.Origin
	FirstDigest chain.Digest
	At          chain.Position
	Key         chain.SealKey // in force
	Tree        chain.Frontier
	LastSeal    uint64
}

// An Identity tells one log from every other.
type Identity struct {
	Origin      string
	FirstDigest chain.Digest
}

// A Checkpoint is a Merkle root that was recorded elsewhere.
type Checkpoint struct {
	Size uint64
	Root chain.Digest
	Name string // for findings
}

// An Entry is a record in its place. It and its bytes are valid only during
// the call to Visit.
type Entry struct {
	Record  chain.Record
	Segment chain.SegmentID
	Offset  int64
	// Previous is the digest of the record before, if Linked.
	Previous chain.Digest
	// Linked is true if the record's digest is the right one after Previous.
	Linked bool
}
