package evidence

import (
	"context"
	"errors"
	"fmt"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/audit/bundle"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

func (v *Verdict) checkBundle(ctx context.Context, req Request, trust *checkpoint.Trust, policy *checkpoint.Policy) error {
	if len(req.Stores.URLs) > 0 || req.MaxLag > 0 {
		return exit.Usagef("a bundle carries its own checkpoint, so --store and --max-lag do not apply")
	}
	if trust == nil {
		trust = req.Source.userTrust(bundle.ReadOrigin(ctx, req.Source.Path))
	}
	report, err := bundle.Verify(ctx, req.Source.Path, trust, req.Visit)
	if errors.Is(err, bundle.ErrNotBundle) {
		return hint.With(fmt.Errorf("%s: %w", req.Source.Path, bundle.ErrNotBundle), "name a home, a journal folder, or a file from 'sp audit bundle'")
	} else if err != nil {
		return err
	}
	v.Result, v.Session, v.EndProven = report.Result, report.Session, report.Closed
	if policy != nil && v.Valid() {
		v.weighWitnesses(policy.Check(report.Checkpoint))
	}
	return nil
}
