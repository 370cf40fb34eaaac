package broker

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/spoor-audit/spoor/internal/broker/procid"
	"github.com/spoor-audit/spoor/internal/broker/socket"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
)

// A client is an accepted connection.
type client struct {
	*procid.Conn
	reader  *wire.Reader
	sending sync.Mutex
}

func (c *client) send(message any) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	if err := c.SetWriteDeadline(time.Now().Add(ioTimeout)); err != nil {
		return err
	}
	err := wire.Write(c, message, wire.MaxMessageBytes)
	if err != nil && !errors.Is(err, wire.ErrTooLarge) {
		// Nothing may follow half a message, or wait again for a stuck client.
		_ = c.Conn.Conn.Close() // the socket only, since the process is still watched
	}
	return err
}

// expect reads a message that is due now, unless ctx ends first.
func (c *client) expect(ctx context.Context, message any, limit int) error {
	if err := c.SetReadDeadline(time.Now().Add(ioTimeout)); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, c.interrupt)()
	if err := c.reader.Read(message, limit); err != nil {
		return err
	}
	return c.SetReadDeadline(time.Time{})
}

// interrupt makes reads fail, and lets messages still be sent.
func (c *client) interrupt() { _ = c.SetReadDeadline(time.Now()) }

func (b *Broker) accept(listener *socket.Listener, tasks *sync.WaitGroup) {
	for b.files.connections.take(b.serving) {
		conn, err := listener.Accept()
		if err == nil {
			tasks.Go(func() {
				defer b.files.connections.free()
				defer conn.Close()
				b.greet(&client{Conn: conn, reader: wire.NewReader(conn)})
			})
			continue
		}
		b.files.connections.free()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		b.pace()
		if refused, ok := errors.AsType[*socket.RefusedError](err); ok {
			_ = b.journal.Commit(&event.Event{Type: event.ConnectionRefused, Reason: wire.ReasonUnattributed, Detail: refused.Error()})
		} else {
			// Such as too many open files, which may pass.
			b.log.Printf("accepting a connection: %v", err)
		}
	}
}

// pace slows down what any process can make the broker write.
func (b *Broker) pace() { _ = b.arrivals.Wait(b.serving) }

// greet settles the version, before anything else is done for a client.
func (b *Broker) greet(c *client) {
	var hello wire.Hello
	switch {
	case !b.receive(c, &hello, wire.MaxHelloBytes):
	case !slices.Contains(hello.Versions, wire.Version):
		b.refuse(c, &wire.Error{
			Reason:  wire.ReasonVersion,
			Message: fmt.Sprintf("the broker speaks protocol version %d, and the client %v", wire.Version, hello.Versions[:min(len(hello.Versions), 8)]),
			Next:    "restart 'sp serve' and the client, so that both run the same sp",
		}, b.cleanClaims(hello.Claimed, nil))
	case hello.Role == wire.RoleAgent:
		b.serveAgent(c, hello.Claimed)
	case hello.Role == wire.RoleControl:
		b.serveControl(c)
	default:
		b.refuse(c, &wire.Error{Reason: wire.ReasonMalformed, Message: "the hello names no known role"}, nil)
	}
}

// receive reports whether a message that is due came, and refuses a bad one.
func (b *Broker) receive(c *client, message any, limit int) bool {
	err := c.expect(b.serving, message, limit)
	if reason := breachOf(err); reason != "" {
		b.refuse(c, &wire.Error{Reason: reason, Message: err.Error()}, nil)
	}
	return err == nil
}

// breachOf names the rule that a failed read shows to be broken, if any.
func breachOf(err error) string {
	switch {
	case errors.Is(err, procid.ErrHandedOver):
		return wire.ReasonHandedOver
	case errors.Is(err, wire.ErrTooLarge):
		return wire.ReasonTooLarge
	case errors.Is(err, wire.ErrMalformed):
		return wire.ReasonMalformed
	}
	return ""
}

// refuse journals why a client gets no further, and then tells it.
func (b *Broker) refuse(c *client, refusal *wire.Error, claimed *event.Claims) {
	actor := c.Actor()
	b.pace()
	if b.journal.Commit(&event.Event{Type: event.ConnectionRefused, Reason: refusal.Reason, Detail: refusal.Message, Actor: &actor, Claimed: claimed}) == nil {
		// A reply has its error in the same place as a welcome.
		_ = c.send(wire.Welcome{Error: refusal})
	}
}
