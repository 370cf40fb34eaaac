package evidence

import (
	"fmt"
	"time"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/verify"
)

// A Verdict is what [Check] found.
type Verdict struct {
	verdict.Facts
	Source Source
	// Stored is what a journal was compared with. It is nil for a bundle.
	Stored *export.Stored
	// Signed is the newest stored checkpoint, or the bundle's, if there is one.
	// Cosignatures are those on it that the policy counts.
	Signed       []byte
	Cosignatures []checkpoint.Cosignature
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

// clockSkew is how far the writer's clock may be ahead of the verifier's.
const clockSkew = time.Minute

// Ahead returns how far in the future a record that no checkpoint covers is
// dated, or 0 if clocks can differ by that much. Such a record may be of any age.
func (v *Verdict) Ahead() time.Duration {
	if ahead := time.Until(v.NewestUncovered); ahead > clockSkew {
		return ahead
	}
	return 0
}

// Overdue says why the records that no checkpoint covers are not all known to be
// younger than maxLag, or returns nothing.
func (v *Verdict) Overdue(maxLag time.Duration) string {
	if ahead := time.Until(v.NewestUncovered); ahead > min(clockSkew, maxLag) {
		return fmt.Sprintf("a record of unknown age, dated %s in the future, is in no checkpoint", ahead.Round(time.Second))
	}
	if lag := v.Lag(); lag > maxLag {
		return fmt.Sprintf("a record that is %s old is in no checkpoint", lag.Round(time.Second))
	}
	return ""
}

// Lag returns the age of the oldest record that no checkpoint covers. A date in
// the future counts as one that far in the past, so that it silences no alert.
func (v *Verdict) Lag() time.Duration {
	if v.OldestUncovered.IsZero() {
		return 0
	}
	return max(time.Since(v.OldestUncovered), v.Ahead())
}
