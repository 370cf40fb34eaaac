package provision

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// maxFindingText keeps a hostile file name or a store's error from filling the record.
const maxFindingText = 400

// examine describes the home's log for its successor. A check that cannot be
// made is one more finding, since an unreadable log cannot go on either.
func examine(ctx context.Context, h home.Home, opts RecoverOptions) (event.Predecessor, error) {
	old, err := identify(h, opts.Trust)
	if err != nil {
		return old, err
	}
	note := func(format string, args ...any) {
		old.Findings = append(old.Findings, fmt.Sprintf("%.*s", maxFindingText, fmt.Sprintf(format, args...)))
	}
	checked, err := evidence.Check(ctx, evidence.Request{Source: evidence.OfHome(h), Trust: opts.Trust, Stores: opts.Stores})
	if _, newer := errors.AsType[*chain.VersionError](err); newer {
		return old, err
	} else if err != nil {
		note("no verdict: %v", err)
		return old, nil
	}
	old.LastSequence = checked.Last
	for _, f := range checked.Findings {
		note("%s", verdict.ForRecord(f))
	}
	if checked.Omitted > 0 {
		note("and %d more", checked.Omitted)
	}
	if checked.NoVerdict != nil {
		note("not checked: %v", checked.NoVerdict)
	}
	if SealKeyLost(h) {
		note("%v", chain.ErrNoSealKey)
	}
	return old, nil
}

// identify believes a trust file before record 1, which may be another log's.
// If neither can be read, the predecessor has no name.
func identify(h home.Home, trustPath string) (event.Predecessor, error) {
	trusted, err := trust.Read(cmp.Or(trustPath, h.Trust()))
	if err == nil {
		return event.Predecessor{Origin: trusted.Origin, FirstDigest: trusted.FirstDigest.String()}, nil
	} else if trustPath != "" {
		return event.Predecessor{}, err
	}
	if origin, digest, err := chain.ReadOrigin(os.DirFS(h.Journal())); err == nil {
		return event.Predecessor{Origin: origin.Name, FirstDigest: digest.String()}, nil
	}
	return event.Predecessor{}, nil
}
