package broker_test

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func TestRevocationLetsASentRequestFinish(t *testing.T) {
	w, _ := unlocked(t)
	agent := w.ApprovedAgent()
	release := w.Service.Hold()
	sent := agent.Begin("restart", worker)
	awaitRequests(w, 2)
	w.Must("revoke", agent.SessionID)
	expect(t, agent.Call("restart", harness.Args{"service": "another"}), event.StateDenied, wire.ReasonRevoked)
	release()
	response := expect(t, sent(), event.StateCompleted, "")
	outcome := inOrder(t, w.Events().About(response.OperationID), event.Intent, event.Outcome)[1]
	equal(t, "state", outcome.Result.State, event.StateCompleted)
	equal(t, "requests", w.Service.Requests(), 2)
}

func TestNothingIsSentAfterTheEndOnASlowConnection(t *testing.T) {
	w, _ := unlocked(t)
	for _, reason := range []string{wire.ReasonRevoked, wire.ReasonLocked} {
		agent := w.ApprovedAgent()
		connections, requests := w.Service.Connections(), w.Service.Requests()
		release := w.Service.HoldHandshakes()
		call := agent.Begin("restart", worker)
		w.Eventually("the connection", func() bool { return w.Service.Connections() > connections })
		if reason == wire.ReasonRevoked {
			w.Must("revoke", agent.SessionID)
		} else {
			w.Must("lock")
		}
		release()
		response := expect(t, call(), event.StateDenied, reason)
		equal(t, "journalled", inOrder(t, w.Events().About(response.OperationID), event.Intent, event.Outcome)[1].Result.Error, reason)
		equal(t, "requests", w.Service.Requests(), requests)
	}
}

func TestRequestThatNeverLeftHasFailed(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	// Without its private CA, the service's certificate is not trusted.
	w.Apply(w.Service.Action("status", "GET", "routine") + strings.Replace(w.Service.Action("restart", "POST", "routine"), "ca_file", "# ca_file", 1))
	w.Serve(noWait)
	w.Unlock()
	agent := w.ApprovedAgent()
	// Nothing is in doubt, so the repeat raises no card.
	for range 2 {
		response := expect(t, agent.Call("restart", worker), event.StateFailed, "tls")
		equal(t, "journalled", w.Events().About(response.OperationID)[1].Result.State, event.StateFailed)
	}
	equal(t, "requests", w.Service.Requests(), 1)
}

func TestRepeatOfAnIndeterminateWriteNeedsAFreshYes(t *testing.T) {
	w, _ := unlocked(t, noWait)
	agent, other := w.ApprovedAgent(), w.ApprovedAgent()
	w.Service.Handle(hangUp)
	lost := agent.Call("restart", worker)
	equal(t, "state", lost.State, event.StateIndeterminate)
	agent.Call("status", worker)
	w.Service.Handle(harness.Answer)
	expect(t, agent.Call("status", worker), event.StateCompleted, "")
	expect(t, agent.Call("restart", harness.Args{"service": "another"}), event.StateCompleted, "")

	queued(t, other.Call("restart", worker))
	contains(t, w.Must("pending").Stdout, lost.OperationID, "may already have run")
	w.Approve()
	repeat := expect(t, other.Call("restart", worker), event.StateCompleted, "")
	equal(t, "repeats", w.Events().About(repeat.OperationID).Of(event.Intent)[0].Request.Repeats, lost.OperationID)
	expect(t, agent.Call("restart", worker), event.StateCompleted, "")
}

func TestYesGivenBeforeTheDoubtDoesNotCount(t *testing.T) {
	w, _ := unlocked(t, noWait)
	first, second := w.ApprovedAgent(), w.ApprovedAgent()
	for _, agent := range []*harness.Agent{first, second} {
		queued(t, agent.Call("deploy", worker))
		w.Approve()
	}
	w.Service.Handle(hangUp)
	lost := first.Call("deploy", worker)
	queued(t, second.Call("deploy", worker))
	equal(t, "repeats", w.Cards(1)[0].Request.Repeats, lost.OperationID)
}

func TestWriteCutShortBySIGKILLIsRemembered(t *testing.T) {
	w, broker := unlocked(t)
	agent := w.ApprovedAgent()
	target := harness.Args{"service": "payroll-database"}
	release := w.Service.Hold()
	call := agent.Begin("restart", target)
	awaitRequests(w, 2)
	broker.Kill()
	equal(t, "state", call().State, event.StateIndeterminate)
	release()
	intent := w.Await(agent.SessionID, event.Intent)
	inOrder(t, w.Events().About(intent.Operation), event.Intent)
	nowhereInHome(t, w, "payroll")

	// Neither a new secret for the vault nor a second restart makes it forget.
	next := w.WriteFile("next.txt", newIdentity(t).String())
	w.MustWithSecret("vault", "passphrase", "--new-identity", next)
	w.Identity, w.Secret = next, []string{"--identity", next}
	equal(t, "the stop that the change found", w.Await("", event.BrokerStop).Reason, event.ReasonUnclean)
	w.Serve().Stop()
	w.Serve()
	w.Unlock()
	call = agent.Begin("restart", target)
	equal(t, "scope", w.Approve().Scope, event.ScopeSession)
	equal(t, "repeats", w.Cards(1)[0].Request.Repeats, intent.Operation)
	equal(t, "requests before the yes", w.Service.Requests(), 2)
	w.Approve()
	expect(t, call(), event.StateCompleted, "")
}

func TestReadsLeaveNoMark(t *testing.T) {
	w, _ := unlocked(t)
	size := func() int64 {
		info, err := os.Stat(home.Home(w.Home).Path("unsettled"))
		must.OK(t, err)
		return info.Size()
	}
	empty := size()
	agent := w.ApprovedAgent()
	equal(t, "size after a read", size(), empty)
	for range 3 {
		expect(t, agent.Call("restart", worker), event.StateCompleted, "")
	}
	equal(t, "size after writes that share a slot", size(), 2*empty)
}

func TestStopRecordsARequestThatHangs(t *testing.T) {
	w, broker := unlocked(t)
	agent := w.ApprovedAgent()
	w.Service.Hold()
	call := agent.Begin("restart", worker)
	awaitRequests(w, 2)
	broker.Signal(syscall.SIGTERM)
	response := call()
	equal(t, "state", response.State, event.StateIndeterminate)
	equal(t, "exit code", broker.Wait(), 0)
	equal(t, "journalled", w.Events().About(response.OperationID)[1].Result.State, event.StateIndeterminate)
	endedWith(t, w, agent.SessionID, wire.ReasonBrokerStop)
}
