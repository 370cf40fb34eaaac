package harness

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// Serve starts sp serve, and waits until it answers.
func (w *World) Serve(flags ...string) *Process {
	w.t.Helper()
	return w.ServeWith(w.Command(w.SP, append([]string{"serve"}, flags...)...))
}

// ServeWith is [World.Serve] for a command that becomes sp serve.
func (w *World) ServeWith(cmd *exec.Cmd) *Process {
	w.t.Helper()
	p := w.Start(cmd)
	w.Eventually("the broker to start", func() bool { return p.Exited() || strings.Contains(p.Log(), "serving") })
	if p.Exited() {
		w.t.Fatalf("sp serve exited %d", p.Wait())
	}
	return p
}

// Unlock opens the vault.
func (w *World) Unlock() {
	w.t.Helper()
	w.MustWithSecret("unlock")
}

// Status returns what sp status says.
func (w *World) Status() wire.Status {
	w.t.Helper()
	return Rows[wire.Status](w.t, w.Must("status", "--json").Stdout)[0]
}

// Sessions returns the live sessions.
func (w *World) Sessions() []wire.Session {
	w.t.Helper()
	return Rows[wire.Session](w.t, w.Must("sessions", "--json").Stdout)
}

// Cards waits until exactly n cards are pending, and returns them.
func (w *World) Cards(n int) (cards []wire.Card) {
	w.t.Helper()
	w.Eventually(fmt.Sprintf("%d cards", n), func() bool {
		cards = Rows[wire.Card](w.t, w.Must("pending", "--json").Stdout)
		return len(cards) == n
	})
	return cards
}

// Approve waits until exactly one card is pending, approves it and returns it.
func (w *World) Approve(flags ...string) wire.Card {
	w.t.Helper()
	card := w.Cards(1)[0]
	w.MustWithSecret(append([]string{"approve", card.ID}, flags...)...)
	return card
}

// Rows decodes JSON Lines.
func Rows[Row any](t testing.TB, text string) (rows []Row) {
	t.Helper()
	for line := range strings.Lines(text) {
		var row Row
		must.OK(t, json.Unmarshal([]byte(line), &row))
		rows = append(rows, row)
	}
	return rows
}
