package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/verify"
)

// ErrNoCheckpoint means that a store has no checkpoint of the log.
var ErrNoCheckpoint = errors.New("no checkpoint of this log")

func noCheckpointError(trust *checkpoint.Trust) error {
	return hinted{fmt.Errorf("%w (%s)", ErrNoCheckpoint, trust.Origin), "check the store's URL; if nothing was exported yet, run 'sp audit export'"}
}

// Stored is what some stores hold of one log. Its names and texts may quote a
// store, so they are hostile.
type Stored struct {
	// Checkpoints are to be compared with the journal, in [verify.Options].
	// They include those with an unknown signer, which also give an error below.
	Checkpoints []verify.Checkpoint
	// Findings are the objects that claim to be checkpoints and are not sound.
	Findings []verify.Finding
	// Notes tell of hidden, overwritten, acknowledged and stray objects.
	Notes []string
	// Skipped counts the objects with a checkpoint's name that the trust file
	// acknowledges. Each may be the only trace of a rollback.
	Skipped int
	// Errors has one entry for each store, in order. Any that is not nil leaves
	// no verdict, unless there is a finding.
	Errors []error

	// Signed is the newest checkpoint by a trusted key, with its cosignatures.
	// It is nil if there is none.
	Signed []byte
	// Cosignatures are those on Signed by the policy's witnesses. Shortfall
	// says why they do not meet the policy, and is nil if they do.
	Cosignatures []checkpoint.Cosignature
	Shortfall    error
}

// Err joins the reasons why there is no verdict.
func (s *Stored) Err() error { return errors.Join(s.Errors...) }

// Read lists, fetches and checks every checkpoint of a log. The policy may be
// nil. Call it before the journal is read, or a live one may seem rolled back.
func Read(ctx context.Context, stores []Store, trust *checkpoint.Trust, policy *checkpoint.Policy) *Stored {
	return read(ctx, stores, trust, policy, everyCheckpoint)
}

// ReadNewest is like [Read], but stops at each store's newest checkpoint.
func ReadNewest(ctx context.Context, stores []Store, trust *checkpoint.Trust, policy *checkpoint.Policy) *Stored {
	return read(ctx, stores, trust, policy, newestCheckpoint)
}

func read(ctx context.Context, stores []Store, trust *checkpoint.Trust, policy *checkpoint.Policy, depth depth) *Stored {
	surveys := surveyAll(ctx, stores, trust, depth)
	s := merge(surveys)
	var newest soundCheckpoint
	for _, survey := range surveys {
		if survey.newest.size > newest.size {
			newest = survey.newest
		}
	}
	var lines []byte
	for i, survey := range surveys {
		if survey.err == nil && len(survey.checkpoints) == 0 {
			survey.err = noCheckpointError(trust)
		}
		if survey.err == nil && survey.newest.tree == newest.tree {
			var more []byte
			more, survey.err = survey.cosignatureLines(ctx, survey.newest)
			lines = append(lines, more...)
		}
		s.Errors[i] = survey.wrap(survey.err)
	}
	switch {
	case newest.size == 0 && policy != nil:
		s.Shortfall = fmt.Errorf("%w: there is no checkpoint", checkpoint.ErrNoQuorum)
	case policy != nil:
		s.Signed = checkpoint.Attach(logSigned(newest.signed, trust.Origin), policy.Cosignatures(newest.checkpoint(trust), lines)...)
		s.Cosignatures, s.Shortfall = policy.Check(s.Signed)
	case newest.size > 0:
		s.Signed = attachUnchecked(trust, newest.signed, lines)
	}
	return s
}

// merge gathers what the surveys found, with each tree once.
func merge(surveys []*survey) *Stored {
	s := &Stored{Errors: make([]error, len(surveys))}
	seen := map[tree]bool{}
	for _, survey := range surveys {
		for _, c := range survey.checkpoints {
			if !seen[c.tree] {
				seen[c.tree], s.Checkpoints = true, append(s.Checkpoints, c.named(c.name))
			}
		}
		s.Findings = append(s.Findings, survey.findings...)
		s.Notes = append(s.Notes, survey.allNotes()...)
		s.Skipped += survey.skipped
	}
	slices.SortStableFunc(s.Checkpoints, func(a, b verify.Checkpoint) int { return cmp.Compare(a.Size, b.Size) })
	return s
}
