// Package broker_test drives the broker through real processes of an ordinary user.
package broker_test

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

var worker = harness.Args{"service": "worker"}

// noWait makes a call that needs a person return queued at once.
const noWait = "--approval-wait=0"

// unlocked returns a parallel test's world, with a broker that has its vault open.
func unlocked(t *testing.T, flags ...string) (*harness.World, *harness.Process) {
	t.Helper()
	t.Parallel()
	w := harness.New(t)
	broker := w.Serve(flags...)
	w.Unlock()
	return w, broker
}

// approvedRaw returns a raw session that is approved, and has made one call.
func approvedRaw(t *testing.T, w *harness.World) *harness.Raw {
	t.Helper()
	raw := w.RawSession()
	raw.Send(raw.Request("status", worker))
	w.Approve()
	expect(t, raw.Response(), event.StateCompleted, "")
	return raw
}

func expect(t *testing.T, got wire.Response, state event.State, reason string) wire.Response {
	t.Helper()
	if got.State != state || got.Reason != reason {
		t.Fatalf("got %+v, want state %s and reason %q", got, state, reason)
	}
	return got
}

func queued(t *testing.T, got wire.Response) wire.Response {
	t.Helper()
	return expect(t, got, event.StateQueued, wire.ReasonAwaitingApproval)
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func fails(t *testing.T, out testbin.Output, code int, parts ...string) {
	t.Helper()
	if out.Code != code {
		t.Fatalf("exit code %d, want %d\n%s%s", out.Code, code, out.Stdout, out.Stderr)
	}
	contains(t, out.Stderr, parts...)
}

func inOrder(t *testing.T, events harness.Events, want ...event.Type) harness.Events {
	t.Helper()
	if got := events.Types(); !slices.Equal(got, want) {
		t.Fatalf("events are %v, want %v", got, want)
	}
	return events
}

func endedWith(t *testing.T, w *harness.World, session, reason string) harness.Event {
	t.Helper()
	end := w.Await(session, event.SessionEnd)
	equal(t, "the reason for the end", end.Reason, reason)
	return end
}

func awaitRequests(w *harness.World, n int) {
	w.Eventually("the service to get a request", func() bool { return w.Service.Requests() >= n })
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	must.OK(t, err)
	return string(data)
}

func newIdentity(t *testing.T) *age.X25519Identity {
	t.Helper()
	identity, err := age.GenerateX25519Identity()
	must.OK(t, err)
	return identity
}

func nowhereInHome(t *testing.T, w *harness.World, text string) {
	t.Helper()
	must.OK(t, filepath.WalkDir(w.Home, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		// A running broker renames its drafts.
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			t.Errorf("%s holds %q", path, text)
		}
		return nil
	}))
}
