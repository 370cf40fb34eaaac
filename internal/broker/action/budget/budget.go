// Package budget bounds the memory that all calls together spend on large
// answers. A call that finds it used up waits its turn.
//
// It has two parts. A call may hold bytes while it waits for a service, and may
// then need room to work on them. Work waits for nothing, so neither can
// deadlock, and a slow service delays only calls that hold much themselves.
package budget

import (
	"context"

	"golang.org/x/sync/semaphore"
)

const (
	holdBytes = 32 << 20
	workBytes = 32 << 20

	// Free is what any call may hold or work with, without asking.
	Free = 128 << 10

	// SearchFactor is the memory that it takes to look for secrets in one byte:
	// each decoding of a text keeps, for every byte, where it came from.
	SearchFactor = 32
	// DecodeFactor is the same for decoding and cleaning one byte of dense JSON.
	DecodeFactor = 128
)

var (
	holding = semaphore.NewWeighted(holdBytes)
	working = semaphore.NewWeighted(workBytes)
)

// Hold waits until the caller may keep so many bytes, or until ctx ends. A call
// must ask only once, for the most that it will need.
func Hold(ctx context.Context, bytes int) (release func(), err error) {
	share := min(int64(bytes), holdBytes)
	if err := holding.Acquire(ctx, share); err != nil {
		return nil, err
	}
	return func() { holding.Release(share) }, nil
}

// Work waits for room to compute in. The caller must wait for nothing else
// until it has released that.
func Work(bytes int) (release func()) {
	if bytes <= Free {
		return func() {}
	}
	share := min(int64(bytes), workBytes)
	_ = working.Acquire(context.Background(), share) // it fails only if its context ends
	return func() { working.Release(share) }
}
