package evidence

import (
	"cmp"
	"context"
	"errors"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/cli"
	"github.com/spoor-audit/spoor/internal/trustfile"
)

// NewestCheckpoint returns the newest signed checkpoint in the request's
// stores, with its cosignatures. Call it before [Check], so that the verdict
// covers that checkpoint.
func NewestCheckpoint(ctx context.Context, req Request) ([]byte, error) {
	path := cmp.Or(req.Trust, req.Source.nearbyTrust())
	if path == "" {
		return nil, cli.WithHint(errors.New("nothing says which keys sign this log's checkpoints"), "give --trust with the log's trust file")
	}
	trust, err := trustfile.Read(path)
	if err != nil {
		return nil, err
	}
	var policy *checkpoint.Policy
	if req.Policy != "" {
		if policy, err = trustfile.ReadPolicy(req.Policy); err != nil {
			return nil, err
		}
	}
	opened, err := req.Stores.OpenSome()
	if err != nil {
		return nil, err
	}
	stored := export.ReadNewest(ctx, opened, trust, policy)
	if stored.Signed == nil {
		return nil, cmp.Or(stored.Err(), export.ErrNoCheckpoint)
	}
	return stored.Signed, nil
}
