package journal

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/spoor-audit/spoor/chain"
)

// A failure is why a journal takes no more records, and what to do about it.
type failure struct {
	error
	next string
}

func (e *failure) Unwrap() error { return e.error }

func (e *failure) Error() string {
	return "stopped, because nothing may run without a record: " + e.error.Error()
}

func (e *failure) Hint() string { return e.next }

func (j *Journal) explain(err error) *failure {
	const culprit = "find out what did that, and keep sync and clean-up tools out of the home"
	displaced, isDisplaced := errors.AsType[*chain.DisplacedError](err)
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return &failure{err, "allow more open files ('ulimit -n', or LimitNOFILE in the service), and run 'sp serve' again"}
	case !isDisplaced:
		return &failure{err, "make room on the disk or repair it, and run 'sp serve' again"}
	case j.refuge.path == "":
		return &failure{fmt.Errorf("%w; the records that were still open could not be saved: %w", displaced, displaced.RescueErr), culprit + "; " + recoverHint}
	case displaced.RescueErr != nil:
		return &failure{fmt.Errorf("%w; what was left of the open records is saved in %s: %w", displaced, j.refuge.path, displaced.RescueErr), culprit + "; " + recoverHint}
	}
	return &failure{
		fmt.Errorf("%w; the records that were still open are saved in %s", displaced, j.refuge.path),
		culprit + "; then run 'sp serve' again, and if it refuses, " + putBackHint(j.refuge.home, j.refuge.path),
	}
}
