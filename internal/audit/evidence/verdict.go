package evidence

import (
	"time"

	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/verify"
)

// A Verdict is a [verify.Result] with what was and was not checked.
type Verdict struct {
	*verify.Result
	Source Source

	IdentityChecked bool
	RollbackChecked bool
	PolicyChecked   bool
	Stores          []StoreStatus
	Witnesses       []string // those that cosigned the newest checkpoint
	// Checkpoint is the stores' newest by a trusted key, with its cosignatures.
	Checkpoint []byte
	// Session is a bundle's session, which is hostile text. EndProven says that
	// the bundle shows where it ends.
	Session   string
	EndProven bool
	// selfExcused is true if checkpoints were skipped on the word of a trust file
	// that whoever rolled the journal back could have edited.
	selfExcused bool
	otherLog    bool // record 1 is not the one that --trust names

	// NoVerdict says why a check that was asked for could not be made.
	NoVerdict error
	// Short lists the demands that a valid journal does not meet.
	Short []string
}

// A StoreStatus says whether a store gave a full answer.
type StoreStatus struct {
	Name string
	OK   bool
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

// sealsChecked is false for a bundle, which a checkpoint vouches for instead.
func (v *Verdict) sealsChecked() bool { return !v.Source.Bundle && v.Records > 0 }
