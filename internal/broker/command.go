package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/spoor-audit/spoor/internal/cli"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/secret"
	"github.com/spoor-audit/spoor/internal/wire"
)

// watchInterval keeps a busy broker from spending its time on snapshots.
const watchInterval = 50 * time.Millisecond

// serveControl answers one command.
func (b *Broker) serveControl(c *client) {
	if c.send(wire.Welcome{Version: wire.Version}) != nil {
		return
	}
	var command wire.Command
	if err := c.expect(b.serving, &command, wire.MaxMessageBytes); err != nil {
		if reason := breachOf(err); reason != "" {
			b.refuse(c, &wire.Error{Reason: reason, Message: err.Error()}, nil)
		}
		return
	}
	var reply wire.Reply
	var err error
	actor := c.Actor()
	switch command.Op {
	case wire.OpSnapshot:
		reply.Snapshot = b.snapshot()
	case wire.OpWatch:
		err = b.watch(c)
	case wire.OpLock:
		err = b.lock(actor)
	case wire.OpDeny:
		reply.Card, err = b.answer(command.ID, answer{decision: event.Denied, by: &actor})
	case wire.OpRevoke:
		err = b.revoke(command.ID, actor)
	case wire.OpUnlock:
		reply.Report, err = b.unlock(command.Key, actor)
	case wire.OpApprove:
		reply.Card, err = b.approve(command, actor)
	case wire.OpChange:
		reply.Report, err = b.change(command.Key, command.Change, actor)
	default:
		err = &wire.Error{Reason: wire.ReasonMalformed, Message: "this broker knows no such command", Next: "restart 'sp serve', so that it runs the same sp"}
	}
	if errors.Is(err, secret.ErrWrong) {
		b.pace()
		_ = b.record(&event.Event{Type: event.SecretRefused, Actor: &actor, Detail: string(command.Op)}) // it is refused either way
	}
	reply.Error = refusalOf(err)
	_ = c.send(reply) // the command is journalled whether or not its client hears
}

func refusalOf(err error) *wire.Error {
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*wire.Error](err); ok {
		return refusal
	}
	refusal := &wire.Error{Reason: wire.ReasonFailed, Message: err.Error()}
	if errors.Is(err, secret.ErrWrong) {
		refusal.Reason = wire.ReasonWrongSecret
	}
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) {
		refusal.Next = hinted.Hint()
	}
	return refusal
}

func (b *Broker) approve(command wire.Command, actor event.Actor) (*wire.Card, error) {
	b.admin.Lock()
	err := b.pin.Check(command.Key)
	b.admin.Unlock()
	if err != nil {
		return nil, err
	}
	open := b.unlocked()
	if open == nil {
		return nil, errLocked
	}
	b.touch()
	actor.Secret = string(open.secretKind)
	return b.answer(command.ID, answer{event.Approved, command.Only, &actor})
}

func (b *Broker) answer(id string, a answer) (*wire.Card, error) {
	for _, s := range b.liveSessions() {
		if card, err := s.answer(id, a); err != nil {
			return nil, err
		} else if card != nil {
			return card, b.sync()
		}
	}
	return nil, wire.NoSuchCard(id)
}

func (b *Broker) revoke(id string, actor event.Actor) error {
	if s := b.session(id); s == nil || !s.end(wire.ReasonRevoked, &actor) {
		return &wire.Error{Reason: wire.ReasonUnknownSession, Message: fmt.Sprintf("no session %q is live", id), Next: "'sp sessions' lists them"}
	}
	// The session seals again when its last request is answered.
	return b.journalled(b.recorder.Seal())
}

func (b *Broker) snapshot() *wire.Snapshot {
	snapshot := &wire.Snapshot{Status: wire.Status{
		Running: true, Locked: b.unlocked() == nil, PID: os.Getpid(), Version: cli.Version(), Started: b.started.UTC(), Records: b.writer.Size(),
	}}
	for _, s := range b.liveSessions() {
		s.mu.Lock()
		if s.expire(); s.ended == nil {
			snapshot.Sessions = append(snapshot.Sessions, s.view())
			snapshot.Cards = append(snapshot.Cards, s.cards()...)
		}
		s.mu.Unlock()
	}
	slices.SortStableFunc(snapshot.Cards, func(c, d wire.Card) int { return c.Raised.Compare(d.Raised) })
	status := &snapshot.Status
	status.Sessions, status.Pending = len(snapshot.Sessions), len(snapshot.Cards)
	if !status.Locked && b.times.IdleLock > 0 {
		status.LocksAt = b.lastUsed().Add(b.times.IdleLock).UTC()
	}
	return snapshot
}

// watch sends snapshots until the client leaves or the broker stops.
func (b *Broker) watch(c *client) error {
	changed := make(chan struct{}, 1)
	b.mu.Lock()
	full := len(b.watchers) >= maxWatchers
	if !full {
		b.watchers[changed] = true
	}
	b.mu.Unlock()
	if full {
		return &wire.Error{Reason: wire.ReasonBusy, Message: fmt.Sprintf("%d consoles are open, which is the limit", maxWatchers), Next: "close one"}
	}
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.watchers, changed)
	}()
	ctx, left := context.WithCancel(b.serving)
	defer left()
	go func() {
		_, _ = c.Read(make([]byte, 1)) // a watcher says nothing more, so this is its end
		left()
	}()
	for c.send(wire.Reply{Snapshot: b.snapshot()}) == nil {
		time.Sleep(watchInterval)
		select {
		case <-changed:
		case <-ctx.Done():
			return errStopping
		}
	}
	return errStopping
}

func (b *Broker) notifyWatchers() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for changed := range b.watchers {
		select {
		case changed <- struct{}{}:
		default:
		}
	}
}
