package broker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"filippo.io/age/plugin"

	"github.com/spoor-audit/spoor/internal/broker/socket"
	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

func TestLockedVaultDeniesBeforeAnyConnection(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	w.Serve()
	if status := w.Status(); !status.Running || !status.Locked {
		t.Fatalf("a new broker's status is %+v", status)
	}
	agent := w.Agent()
	denied := expect(t, agent.Call("status", worker), event.StateDenied, wire.ReasonLocked)
	contains(t, denied.Message, "sp unlock")
	equal(t, "connections", w.Service.Connections(), 0)
	equal(t, "cards", w.Status().Pending, 0)

	events := w.Events()
	outcome := inOrder(t, events.About(denied.OperationID), event.Outcome)[0]
	equal(t, "action", outcome.Request.Action, "status")
	equal(t, "error", outcome.Result.Error, wire.ReasonLocked)
	equal(t, "agent", events.In(outcome.Session)[0].Verified.PID, agent.PID)

	w.Unlock()
	call := agent.Begin("status", worker)
	equal(t, "session after the unlock", w.Approve().SessionID, outcome.Session)
	expect(t, call(), event.StateCompleted, "")
}

func TestLockEndsEverySession(t *testing.T) {
	w, _ := unlocked(t)
	agent, other := w.ApprovedAgent(), w.Agent()
	waiting := other.Begin("status", worker)
	w.Cards(1)
	connections := w.Service.Connections()

	w.Must("lock")
	equal(t, "locked", w.Status().Locked, true)
	expect(t, waiting(), event.StateDenied, wire.ReasonLocked)
	expect(t, agent.Call("status", worker), event.StateDenied, wire.ReasonLocked)
	equal(t, "connections", w.Service.Connections(), connections)
	endedWith(t, w, agent.SessionID, wire.ReasonLocked)
	equal(t, "who locked", w.Await("", event.VaultLock).Actor.UID, harness.UID())

	w.Unlock()
	call := agent.Begin("status", worker)
	if w.Approve().SessionID == agent.SessionID {
		t.Fatal("the session outlived the lock")
	}
	expect(t, call(), event.StateCompleted, "")
}

func TestIdleVaultLocksDespiteDeniedCalls(t *testing.T) {
	w, _ := unlocked(t, "--idle-lock=1s", noWait)
	agent := w.Agent()
	w.Eventually("the idle lock", func() bool { return agent.Call("status", worker).Reason == wire.ReasonLocked })
	equal(t, "reason", w.Await("", event.VaultLock).Reason, wire.ReasonIdle)
	equal(t, "locked", w.Status().Locked, true)
	equal(t, "connections", w.Service.Connections(), 0)
}

func TestUnlockNeedsTheSecret(t *testing.T) {
	t.Parallel()
	w := harness.Bare(t)
	w.Init()
	fails(t, w.RunWithSecret("unlock"), 1, "not running", "sp serve")
	w.Serve()
	fails(t, w.Run("unlock"), 1, "--identity")
	fails(t, w.Run("unlock", "--identity", w.WriteFile("other.txt", newIdentity(t).String())), 1, "wrong passphrase or identity")
	equal(t, "locked", w.Status().Locked, true)
	equal(t, "what was tried", w.Await("", event.SecretRefused).Detail, "unlock")
}

func TestVaultOpensWithEachKindOfSecret(t *testing.T) {
	w, broker := unlocked(t)
	equal(t, "kind", w.Await("", event.VaultUnlock).Actor.Secret, "identity")
	// The audit identity gets a secret of its own, so that it stays put below.
	auditor := w.WriteFile("auditor.txt", newIdentity(t).String())
	w.MustWithSecret("vault", "audit-passphrase", "--new-identity", auditor)
	w.Identity = auditor

	device := newIdentity(t)
	w.Install("internal/host/secret/testdata/age-plugin-token", "age-plugin-token")
	w.Env = []string{"TOKEN_DEVICE=" + device.String()}
	stub := w.WriteFile("token.txt", plugin.EncodeIdentity("token", []byte(device.Recipient().String())))
	w.MustWithSecret("vault", "passphrase", "--new-identity", stub)
	fails(t, w.RunWithSecret("unlock"), 1, "wrong passphrase or identity")
	w.Secret = []string{"--identity", stub}
	agent := w.ApprovedAgent()
	equal(t, "kind", w.Await(agent.SessionID, event.SessionApproval).Approval.By.Secret, "plugin")
	w.Must("lock")
	w.Unlock()
	equal(t, "kind", w.Await("", event.VaultUnlock).Actor.Secret, "plugin")

	w.Must("lock")
	passphrase := w.WriteFile("passphrase", "correct horse\n")
	w.MustWithSecret("vault", "passphrase", "--new-passphrase-file", passphrase)
	equal(t, "locked after a change", w.Status().Locked, true)
	w.Must("unlock", "--passphrase-file", passphrase)
	equal(t, "kind", w.Await("", event.VaultUnlock).Actor.Secret, "passphrase")
	if strings.Contains(broker.Log(), "horse") {
		t.Errorf("the passphrase is in the log:\n%s", broker.Log())
	}
}

func TestNoSecretLeavesTheBroker(t *testing.T) {
	w, broker := unlocked(t)
	raw := approvedRaw(t, w)
	request := raw.Request(harness.Token, worker)
	request.Reason = "I found " + harness.Token
	raw.Send(request)
	answer := expect(t, raw.Response(), event.StateDenied, wire.ReasonUnknownAction)
	outcome := w.Events().About(answer.OperationID)[0]
	contains(t, outcome.Request.ClaimedReason, "I found")
	if seen := fmt.Sprint(answer, *outcome.Request, *outcome.Result, broker.Log()); strings.Contains(seen, harness.Token) {
		t.Errorf("the token is in %s", seen)
	}
	nowhereInHome(t, w, harness.Token)
}

func TestBrokerIsNotDumpable(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this looks at /proc")
	}
	w, broker := unlocked(t)
	readable := func(pid int) bool {
		return testbin.Run(t, w.Command("cat", fmt.Sprintf("/proc/%d/environ", pid))).Code == 0
	}
	equal(t, "an agent's memory is readable", readable(w.Agent().PID), true)
	equal(t, "the broker's memory is readable", readable(broker.PID), false)
}

func TestSwappedVaultApprovesNothing(t *testing.T) {
	w, _ := unlocked(t, noWait)
	queued(t, w.Agent().Call("status", worker))
	card := w.Cards(1)[0]

	own, other := w.WriteFile("own.txt", newIdentity(t).String()), filepath.Join(w.Dir, "other")
	w.Must("init", "--home", other, "--identity", own)
	must.OK(t, os.Rename(home.Home(other).Vault(), home.Home(w.Home).Vault()))
	fails(t, w.Run("approve", card.ID, "--identity", own), 1, "wrong passphrase or identity")
	fails(t, w.Run("vault", "recipient", "add", newIdentity(t).Recipient().String(), "--identity", own), 1, "wrong passphrase or identity")
	w.Must("lock")
	fails(t, w.Run("unlock", "--identity", own), 1, "wrong passphrase or identity")
	equal(t, "refusals", len(w.Events().Of(event.SecretRefused)), 3)
	equal(t, "requests", w.Service.Requests(), 0)
}

func TestPlantedRecipientIsRemovedAtUnlock(t *testing.T) {
	for name, putBack := range map[string]bool{"left in place": false, "hidden again after the start": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.New(t)
			h, intruder := home.Home(w.Home), newIdentity(t)
			path := h.Path(vault.RecipientsFile)
			original := read(t, path)
			w.WriteFile(path, strings.Replace(original, "[", fmt.Sprintf("[%q,", intruder.Recipient()), 1))
			w.Serve()
			if putBack {
				w.WriteFile(path, original)
			}
			agent := w.Agent()
			exposed := expect(t, agent.Call("status", worker), event.StateDenied, wire.ReasonLocked)

			contains(t, w.MustWithSecret("unlock").Stderr, "repaired", intruder.Recipient().String())
			equal(t, "the plain copy", read(t, path), original)
			contains(t, strings.Join(w.Await("", event.Change).Changes, "\n"), "repaired", intruder.Recipient().String())
			endedWith(t, w, w.Events().About(exposed.OperationID)[0].Session, wire.ReasonRecipientsChanged)

			call := agent.Begin("status", worker)
			w.Approve()
			later := expect(t, call(), event.StateCompleted, "")
			seen := w.EventsFor(intruder)
			equal(t, "what the intruder reads of the denial", len(seen.About(exposed.OperationID)), 1)
			equal(t, "what the intruder reads of the later call", len(seen.About(later.OperationID)), 0)
		})
	}
}

func TestVaultCannotGoBackUnderARunningBroker(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	path := home.Home(w.Home).Vault()
	older := read(t, path)
	w.MustWithSecret("credential", "remove", "guarded")
	newer := read(t, path)

	// The broker starts on the older copy, and the person unlocks the true one.
	w.WriteFile(path, older)
	w.Serve()
	w.WriteFile(path, newer)
	w.Unlock()
	w.Must("lock")
	w.WriteFile(path, older)
	fails(t, w.RunWithSecret("unlock"), 1, "an older copy")
}

// With no socket, sp lock and sp status say that no broker runs.
func TestBrokerStopsWhenItsSocketIsTakenAway(t *testing.T) {
	w, broker := unlocked(t)
	agent := w.ApprovedAgent()
	must.OK(t, os.Remove(socket.Path(home.Home(w.Home))))
	contains(t, w.Must("lock").Stdout, "not running")
	equal(t, "exit code", broker.Wait(), 1)
	contains(t, broker.Log(), "removed or replaced", "sp serve")
	endedWith(t, w, agent.SessionID, wire.ReasonBrokerStop)
	equal(t, "reason", w.Await("", event.BrokerStop).Reason, "socket-lost")
	expect(t, agent.Call("status", worker), event.StateFailed, wire.ReasonUnavailable)
}
