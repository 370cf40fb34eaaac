package control

import (
	"context"
	"errors"

	"github.com/spoor-audit/spoor/internal/broker/admin"
	"github.com/spoor-audit/spoor/internal/broker/journal"
	"github.com/spoor-audit/spoor/internal/broker/socket"
	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/broker/wire"
)

// maxEdits bounds how often an edit is made again after losing a race.
const maxEdits = 20

// Change edits the vault and journals what differs, whether the broker is
// running, locked or stopped. It refuses a catalog that is not valid.
// Even if nothing differs, it repairs the plain copies of the recipients and the tools.
//
// If someone else changes the vault meanwhile, edit is called again.
func (c Client) Change(ctx context.Context, key vault.Key, edit func(*vault.Contents) error) (wire.Report, error) {
	for attempt := 1; ; attempt++ {
		v, err := vault.Open(c.Home, key)
		if err != nil {
			return wire.Report{}, err
		}
		contents := v.Clone()
		base := wire.Digest(contents)
		if err := edit(&contents); err != nil {
			return wire.Report{}, err
		}
		report, err := c.apply(ctx, key, wire.Change{Contents: &contents, Base: base})
		if refusal, ok := errors.AsType[*wire.Error](err); !ok || refusal.Reason != wire.ReasonConflict || attempt == maxEdits {
			return report, err
		}
	}
}

// ChangeSecret puts the vault under a lock from [vault.NewLock], and journals that.
func (c Client) ChangeSecret(ctx context.Context, key vault.Key, lock vault.Lock) (wire.Report, error) {
	return c.apply(ctx, key, wire.Change{Lock: &lock})
}

// apply asks the broker, or with none running writes the journal itself. A
// broker may start in between, so each new attempt begins with the socket.
func (c Client) apply(ctx context.Context, key vault.Key, change wire.Change) (report wire.Report, err error) {
	err = journal.WhileBusy(ctx, func() error {
		reply, err := c.sendChange(ctx, key, &change)
		report = reply.Report
		if errors.Is(err, socket.ErrNotRunning) {
			report, err = admin.ChangeStopped(ctx, c.Home, key, &change)
		}
		return err
	})
	return report, err
}

func (c Client) sendChange(ctx context.Context, key vault.Key, change *wire.Change) (wire.Reply, error) {
	x, err := c.start(ctx, wire.Command{Op: wire.OpChange, Key: key})
	if err != nil {
		return wire.Reply{}, err
	}
	defer x.close()
	// A broker that refuses the key hangs up unread, and its reply says why.
	if err := wire.Write(x.conn, change, wire.MaxMessageBytes); errors.Is(err, wire.ErrTooLarge) {
		return wire.Reply{}, err
	}
	return x.reply(ctx)
}
