package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// A History is what an export demands of a store before it adds to it.
type History int

// The demands.
const (
	NoHistory   History = iota
	SomeHistory         // of this log or of a predecessor
	OwnHistory          // of this log
)

// ErrNoHistory means that a store lacks the history that [Options].Needs.
var ErrNoHistory = errors.New("no history of this log")

// requireHistory keeps an export from starting afresh where a store should be,
// such as on the bare mount point of a disk that is not mounted.
func (s *storeScan) requireHistory(ctx context.Context, predecessors []string) error {
	if s.hasHistory() {
		return nil
	}
	for _, origin := range predecessors {
		old := newScan(s.store, logDir(origin), nil)
		err := old.read(ctx, newestCheckpoint)
		if errors.Is(err, fs.ErrPermission) {
			s.note("these credentials may not read the predecessor's folder, %s", old.dir)
			return nil // so this is no bare mount point, and they were made for this log
		}
		if err != nil || old.hasHistory() {
			return err
		}
	}
	return fmt.Errorf("it has %w (%s), so nothing was created", ErrNoHistory, s.trust.Origin)
}

func (s *storeScan) hasHistory() bool {
	return cmp.Or(len(s.checkpoints), len(s.traces), s.skipped) > 0
}
