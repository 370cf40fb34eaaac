package evidence

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/checkpoint/timestamp"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/bundle"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/verify"
)

func (v *Verdict) checkBundle(ctx context.Context, req Request, trust *checkpoint.Trust, policy *checkpoint.Policy) error {
	if req.MaxLag > 0 {
		return exit.Usagef("a bundle carries its own checkpoint, so --max-lag does not apply")
	}
	if trust == nil {
		trust = req.Source.userTrust(bundle.ReadOrigin(ctx, req.Source.Path))
	}
	report, err := bundle.Verify(ctx, req.Source.Path, trust, req.Visit)
	if errors.Is(err, bundle.ErrNotBundle) {
		return hint.With(fmt.Errorf("%s: %w", req.Source.Path, bundle.ErrNotBundle), "name a home, a journal folder, a zip, tar, tar.gz or tar.zst of one, or a file from 'sp audit bundle'")
	} else if err != nil {
		return err
	}
	v.Result = report.Result
	v.Session = report.Session
	if !v.Valid() {
		return nil
	}
	v.Signed = report.Checkpoint
	if policy != nil {
		v.weighWitnesses(policy.Check(report.Checkpoint))
	}
	// The store in the environment is the user's own, and a bundle is often another's.
	if len(req.Stores.URLs) > 0 {
		if err := v.confirmBundle(ctx, req.Stores, trust, report.Checkpoint); err != nil {
			return err
		}
	}
	if v.Valid() {
		v.dateBundle(report, trust, req.tsaRoots)
	}
	v.EndProven = report.Closed && v.Valid()
	return nil
}

func (v *Verdict) dateBundle(report *bundle.Report, trust *checkpoint.Trust, roots []*x509.Certificate) {
	if len(roots) == 0 {
		v.CarriesTimestamp = len(timestamp.Attached(report.Checkpoint)) > 0
		return
	}
	stamp, err := timestamp.CheckAttached(report.Checkpoint, roots)
	switch {
	case errors.Is(err, timestamp.ErrBadToken):
		v.Add(verify.Finding{Cause: verify.BadCheckpoint, Sequence: 1, Through: 1, File: filepath.Base(v.Source.Path), Detail: "the bundle's checkpoint carries a " + err.Error()})
	case err != nil:
		v.Short = append(v.Short, "no timestamp counts: the bundle has "+undated(err))
	case trust == nil:
		v.Short = append(v.Short, "a timestamp counts only on a checkpoint that the log signed; give --trust")
	default:
		v.Timestamp = stamp
		v.Notes = append(v.Notes, lateClaim(stamp, report.Latest)...)
	}
}

// confirmBundle needs a bundle that is valid on its own.
func (v *Verdict) confirmBundle(ctx context.Context, options stores.Options, trust *checkpoint.Trust, signed []byte) error {
	opened, err := options.Open()
	if err != nil {
		return err
	}
	if trust == nil {
		v.NoVerdict = hint.With(errors.New("nothing says which keys sign the store's checkpoints"), "give --trust with the log's trust file")
		return nil
	}
	c, err := trust.Open(signed)
	if err != nil {
		return err
	}
	stored := export.Read(ctx, opened, trust, nil)
	held := stored.Confirm(ctx, c, v.Result)
	for i, store := range opened {
		v.Stores = append(v.Stores, verdict.StoreStatus{Name: store.String(), OK: stored.Errors[i] == nil})
	}
	v.NoVerdict = stores.Explain(stored.Err())
	if v.NoVerdict == nil && v.Valid() && !held {
		v.NoVerdict = hint.With(fmt.Errorf("the store does not have the bundle's checkpoint, of size %d", c.Size),
			"if the log was exported to this store, the checkpoint was invented or has been deleted; do not rely on the bundle")
	}
	v.RollbackChecked = v.NoVerdict == nil && v.Valid() || v.Has(verify.Forked)
	return nil
}
