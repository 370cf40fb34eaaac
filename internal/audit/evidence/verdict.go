package evidence

import (
	"time"

	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/verify"
)

// A Verdict is what [Check] found.
type Verdict struct {
	verdict.Facts
	Source Source
	// Checkpoint is the stores' newest by a trusted key, with its cosignatures.
	Checkpoint []byte
}

// None is the verdict that goes with an error from [Check].
func None(err error) *Verdict {
	return &Verdict{Facts: verdict.Facts{Result: &verify.Result{}, NoVerdict: err}}
}

// ExitCode ranks damage over everything else.
func (v *Verdict) ExitCode() int {
	switch {
	case !v.Valid():
		return exit.Failure
	case v.NoVerdict != nil:
		return exit.NoVerdict
	case len(v.Short) > 0:
		return exit.Short
	}
	return exit.OK
}

// Exit returns the error that ends a command once the verdict has been shown.
func (v *Verdict) Exit() error { return exit.With(v.ExitCode(), v.NoVerdict) }

// Lag returns the age of the oldest record that no checkpoint covers.
func (v *Verdict) Lag() time.Duration {
	if v.OldestUncovered.IsZero() {
		return 0
	}
	return max(time.Since(v.OldestUncovered), 0)
}
