package diagnose

import (
	"fmt"
	"math"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/verify/internal/ranges"
)

// A comparer grows the Merkle tree, and compares it with every checkpoint.
type comparer struct {
	tree chain.Frontier
	// base is the first sequence that was added to the tree record by record.
	// It is 0 while a lost digest leaves the tree unknown.
	base uint64

	ahead      []Checkpoint // by size
	uncompared int
	matched    uint64 // the largest matching size before any fork
	vouched    []Range
	fork       *Finding
	oldest     int64 // the earliest time after matched
	newest     int64 // and the latest
}

func (c *comparer) known() bool { return c.base != 0 }

// reach compares the checkpoints up to size, which the tree has if it is known.
func (c *comparer) reach(size uint64) {
	agrees := false
	for ; len(c.ahead) > 0 && c.ahead[0].Size <= size; c.ahead = c.ahead[1:] {
		switch next := c.ahead[0]; {
		case !c.known() || next.Size != size:
			c.uncompared++
		case next.Root == c.tree.Root():
			agrees = true
		case c.fork == nil:
			c.fork = &Finding{
				Cause: Forked, Sequence: c.matched + 1, Through: size, File: next.Name,
				Detail: fmt.Sprintf("the checkpoint of size %d has another root than the journal", size),
			}
		}
	}
	// Whoever forked the log may hold the checkpoint key, so a later match
	// proves nothing.
	if agrees && c.fork == nil {
		c.matched = size
		c.oldest, c.newest = math.MaxInt64, math.MinInt64
		c.vouched = ranges.Extend(c.vouched, Range{From: c.base, Through: size}, false)
	}
}

// finish reports on the checkpoints, given the size that the journal claims.
func (c *comparer) finish(size uint64, result *Report, found func(Finding)) {
	c.base = 0
	c.reach(size)
	if c.fork != nil {
		found(*c.fork)
	}
	if len(c.ahead) > 0 {
		largest := c.ahead[len(c.ahead)-1]
		found(Finding{
			Cause: RolledBack, Sequence: size + 1, Through: largest.Size, File: largest.Name,
			Detail: fmt.Sprintf("a checkpoint covers %d records, and the journal has %d", largest.Size, size),
		})
	}
	result.Uncompared = c.uncompared
	result.Covered = c.matched
	if c.oldest <= c.newest {
		result.OldestUncovered = time.Unix(0, c.oldest).UTC()
		result.NewestUncovered = time.Unix(0, c.newest).UTC()
	}
}
