package evidence

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/audit/trustfile"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/days"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/verify"
)

// A Request says what to check. Only Source is required.
type Request struct {
	Source Source
	Trust  string // the path of a trust file that was kept elsewhere
	Stores stores.Options
	Policy string // the path of a witness policy
	MaxLag time.Duration
	// Offline consults no store, not even the one in the environment.
	Offline bool

	// These are passed on in [verify.Options].
	From     *verify.Checkpoint
	Visit    func(*verify.Entry) error
	Progress func(done, total int64)
}

// Check returns the verdict. An error means that there is none to show.
func Check(ctx context.Context, req Request) (*Verdict, error) {
	v := &Verdict{Source: req.Source, IdentityChecked: req.Trust != ""}
	var trust *checkpoint.Trust
	var err error
	if req.Trust != "" {
		if trust, err = trustfile.Read(req.Trust); err != nil {
			return nil, err
		}
	}
	var policy *checkpoint.Policy
	if req.Policy != "" {
		if policy, err = trustfile.ReadPolicy(req.Policy); err != nil {
			return nil, err
		}
	}
	if req.Source.Bundle {
		err = v.checkBundle(ctx, req, trust, policy)
	} else {
		err = v.checkJournal(ctx, req, trust, policy)
	}
	if err != nil {
		return nil, err
	}
	v.otherLog = trust != nil && (v.Origin != trust.Origin || v.FirstDigest != trust.FirstDigest)
	return v, nil
}

func (v *Verdict) checkJournal(ctx context.Context, req Request, trust *checkpoint.Trust, policy *checkpoint.Policy) error {
	var opened []export.Store
	var err error
	if !req.Offline {
		if opened, err = req.Stores.Open(); err != nil {
			return err
		}
	}
	if len(opened) == 0 && (policy != nil || req.MaxLag > 0) {
		return exit.Usagef("--policy and --max-lag are about checkpoints, so they need --store")
	}
	opts := verify.Options{From: req.From, Visit: req.Visit, Progress: req.Progress}
	var notes []string
	if trust == nil && (req.Source.Home != "" || len(opened) > 0) {
		if trust, err = req.Source.localTrust(); err != nil {
			notes = append(notes, "ignored the trust file beside the journal: "+err.Error())
		}
	}
	if trust != nil {
		opts.Identity = &verify.Identity{Origin: trust.Origin, FirstDigest: trust.FirstDigest}
	}

	// The stores come first: a checkpoint exported after the head was read
	// would look like a rollback.
	stored := v.readStores(ctx, opened, trust, policy)
	opts.Checkpoints, v.Checkpoint = stored.Checkpoints, stored.Signed
	v.selfExcused = stored.Skipped > 0 && !v.IdentityChecked
	v.Result, err = verify.Journal(ctx, req.Source.Journal, opts)
	if v.Result == nil && (len(stored.Findings) == 0 || ctx.Err() != nil) {
		return req.Source.Explain(err)
	} else if v.Result == nil {
		v.Result = &verify.Result{}
	}
	v.NoVerdict = errors.Join(err, v.NoVerdict)
	v.Notes = append(append(v.Notes, notes...), stored.Notes...)
	for _, f := range stored.Findings {
		v.Add(f)
	}
	v.RollbackChecked = len(stored.Checkpoints) > 0 && (v.NoVerdict == nil || !v.Valid())
	if policy != nil {
		v.weighWitnesses(stored.Cosignatures, stored.Shortfall)
	}
	if lag := v.Lag(); req.MaxLag > 0 && lag > req.MaxLag && v.RollbackChecked {
		v.Short = append(v.Short, fmt.Sprintf("a record that is %s old is in no checkpoint, and --max-lag is %s", lag.Round(time.Second), (*days.Duration)(&req.MaxLag)))
	}
	return nil
}

// localTrust stands in for --trust. It returns nil if no trust file is at hand.
func (s Source) localTrust() (*checkpoint.Trust, error) {
	if h := s.OwnHome(); hasTrustFile(h) {
		return trustfile.Read(h.Trust())
	}
	origin, _, _ := chain.ReadOrigin(s.Journal) // no trust file has the empty origin
	return s.userTrust(origin.Name), nil
}

func (v *Verdict) readStores(ctx context.Context, opened []export.Store, trust *checkpoint.Trust, policy *checkpoint.Policy) *export.Stored {
	if len(opened) == 0 {
		return &export.Stored{}
	}
	v.Stores = make([]StoreStatus, len(opened))
	for i, store := range opened {
		v.Stores[i].Name = store.String()
	}
	if trust == nil {
		// Checkpoints by unknown keys cannot clear a journal, but can convict it.
		origin, digest, err := chain.ReadOrigin(v.Source.Journal)
		if err != nil {
			v.NoVerdict = hint.With(errors.New("nothing says which log to look for in the store"), "give --trust with the log's trust file")
			return &export.Stored{}
		}
		trust = &checkpoint.Trust{Origin: origin.Name, FirstDigest: digest}
	}
	stored := export.Read(ctx, opened, trust, policy)
	for i, err := range stored.Errors {
		v.Stores[i].OK = err == nil
	}
	v.NoVerdict = stored.Err()
	if errors.Is(v.NoVerdict, checkpoint.ErrUnknownSigner) && len(trust.Keys) == 0 {
		v.NoVerdict = hint.With(v.NoVerdict, "give --trust with the log's trust file, which lists its keys")
	}
	return stored
}

func (v *Verdict) weighWitnesses(cosignatures []checkpoint.Cosignature, shortfall error) {
	v.PolicyChecked = true
	for _, c := range cosignatures {
		v.Witnesses = append(v.Witnesses, c.Witness)
	}
	if shortfall != nil {
		v.Short = append(v.Short, shortfall.Error())
	}
}

// Explain adds the path and the next step to an error from reading the journal.
func (s Source) Explain(err error) error {
	if errors.Is(err, verify.ErrNoJournal) {
		return hint.With(fmt.Errorf("no journal at %s", s.Path),
			"name a home or a journal folder, or make one with 'sp init'; if this one was deleted, --trust and --store will show that")
	}
	if _, newer := errors.AsType[*chain.VersionError](err); newer {
		return hint.With(err, "verify it with a newer release of Spoor")
	}
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return fmt.Errorf("in %s: %w", s.Path, err)
	}
	return err
}
