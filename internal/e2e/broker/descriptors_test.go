package broker_test

import (
	"fmt"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

const fewFiles = `ulimit -n %d && exec "$0" serve`

func withFewFiles(t *testing.T) (*harness.World, *harness.Process) {
	t.Parallel()
	w := harness.New(t)
	broker := w.ServeWith(w.Command("/bin/sh", "-c", fmt.Sprintf(fewFiles, 256), w.SP))
	w.Unlock()
	return w, broker
}

func TestBusySessionsAreSlowedWhenFilesAreFew(t *testing.T) {
	w, broker := withFewFiles(t)
	const sessions, each = 4, 64
	var agents []*harness.Agent
	for range sessions {
		agents = append(agents, w.ApprovedAgent())
	}
	release := w.Service.Hold()
	var calls []func() wire.Response
	for _, agent := range agents {
		for range each {
			calls = append(calls, agent.Begin("status", worker))
		}
	}
	// Every call is under way at once, and the journal and commands still work.
	w.Eventually("every intent", func() bool { return broker.Exited() || len(w.Events().Of(event.Intent)) == sessions+len(calls) })
	equal(t, "sessions", w.Status().Sessions, sessions)
	w.Must(addCredential(w, "late")...)
	release()
	for _, call := range calls {
		expect(t, call(), event.StateCompleted, "")
	}
	broker.Stop()
	equal(t, "outcomes", len(w.Events().Of(event.Outcome)), sessions+len(calls))
}

func TestSessionsLeaveFilesForTheJournalAndForLocking(t *testing.T) {
	w, broker := withFewFiles(t)
	const limit = 16
	for range limit {
		w.RawSession()
	}
	contains(t, expect(t, w.Agent().Call("status", worker), event.StateDenied, wire.ReasonBusy).Message, "only 256 files", "ulimit -n")
	w.Must("lock")
	equal(t, "ends", len(w.Events().Of(event.SessionEnd)), limit)
	broker.Stop()
	fails(t, testbin.Run(t, w.Command("/bin/sh", "-c", fmt.Sprintf(fewFiles, 40), w.SP)), 1, "needs 64 open files", "ulimit -n")
}
