// Package fleet says what state each log in some stores is in, with no journal
// at hand.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/days"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/verify"
)

// A State sums a log up.
type State string

// The states, from the worst. A finding on anything but a checkpoint makes its
// cause the state, such as "rolled-back" or "bad-store".
const (
	BadCheckpoint State = "bad-checkpoint"
	NoVerdict     State = "no-verdict"
	Stale         State = "stale"
	Retired       State = "retired"
	OK            State = "ok"
)

// A Log is one log in one store. Its texts may quote the store, so they are hostile.
type Log struct {
	Origin     string           `json:"origin"`
	Store      string           `json:"store"`
	Folder     string           `json:"folder"`
	Size       uint64           `json:"size"`
	Root       string           `json:"root,omitempty"`
	Checkpoint string           `json:"checkpoint,omitempty"`
	LastRun    time.Time        `json:"last_run,omitzero"`
	Verified   bool             `json:"verified"`
	Unchecked  []string         `json:"not_checked"`
	State      State            `json:"state"`
	Successor  string           `json:"successor,omitempty"`
	Findings   []verify.Finding `json:"findings"`
	Notes      []string         `json:"notes"`
	Error      string           `json:"error,omitempty"`
}

// List returns the logs in the stores. A store that fails or has no logs gives
// an error, and does not stop the others. With a maxAge of 0 no log is stale.
func List(ctx context.Context, stores []export.Store, trusts []*checkpoint.Trust, maxAge time.Duration) ([]Log, error) {
	found, problems := export.AllLogs(ctx, stores, trusts)
	for i, store := range stores {
		if problems[i] == nil && !slices.ContainsFunc(found, func(l export.Log) bool { return l.Store.String() == store.String() }) {
			problems[i] = hint.With(fmt.Errorf("store %s has no logs", store), "check its URL, prefix included")
		}
	}
	var logs []Log
	for _, stored := range found {
		log := describe(stored.Store, stored)
		log.State = log.state(maxAge)
		logs = append(logs, log)
	}
	return logs, errors.Join(problems...)
}

func describe(store export.Store, stored export.Log) Log {
	log := Log{
		Origin: stored.Origin, Store: store.String(), Folder: stored.Folder, Size: stored.Newest.Size, Checkpoint: stored.Newest.Name,
		LastRun: stored.LastRun, Verified: stored.Trusted && stored.Newest.Size > 0, Successor: stored.Successor,
		// JSON must say [] and not null.
		Findings: append([]verify.Finding{}, stored.Findings...), Notes: append([]string{}, stored.Notes...),
	}
	log.Unchecked = []string{"journal", "mirror", "older-checkpoints"}
	if !log.Verified {
		log.Unchecked = append(log.Unchecked, "signatures")
	}
	if stored.Err != nil {
		log.Error = hint.Explain(stored.Err)
	}
	if log.Size > 0 {
		log.Root = stored.Newest.Root.String()
	} else if log.Error == "" {
		log.Error = fmt.Sprintf("store %s has no checkpoint of %s", store, cmp.Or(log.Origin, log.Folder))
	}
	return log
}

func (l Log) state(maxAge time.Duration) State {
	switch {
	case len(l.Findings) > 0 && strings.Contains(l.Findings[0].File, "/checkpoints/"):
		return BadCheckpoint
	case len(l.Findings) > 0:
		return State(l.Findings[0].Cause)
	case l.Error != "":
		return NoVerdict
	case l.Successor != "": // its job is meant to have stopped
		return Retired
	case maxAge > 0 && time.Since(l.LastRun) > maxAge:
		return Stale
	}
	return OK
}

// Exit returns the error that ends a command once the logs have been shown. The
// worst state decides, and err, which is whatever else failed, outranks only [Stale].
func Exit(logs []Log, maxAge time.Duration, err error) error {
	count := map[State]int{}
	var bad []Log
	for _, log := range logs {
		count[log.State]++
		if len(log.Findings) > 0 {
			bad = append(bad, log)
		}
	}
	switch {
	case len(bad) > 0:
		found := fmt.Errorf("%d of %d logs have a finding", len(bad), len(logs))
		return exit.With(exit.Failure, errors.Join(hint.With(found, "%s", verdict.Advice(bad[0].Findings[0])), err))
	case count[NoVerdict] > 0:
		return errors.Join(err, fmt.Errorf("no verdict on %d of %d logs", count[NoVerdict], len(logs)))
	case err != nil || count[Stale] == 0:
		return err
	}
	next := "look at the job on those machines: it does not run, or it fails"
	if maxAge <= time.Hour {
		next = "a job leaves one heartbeat an hour at most, so --max-age should be well above 1h"
	}
	found := fmt.Errorf("%d of %d logs have had no export for %s", count[Stale], len(logs), (*days.Duration)(&maxAge))
	return exit.With(exit.Short, hint.With(found, "%s", next))
}
