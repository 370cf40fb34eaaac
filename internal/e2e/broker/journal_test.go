package broker_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/verify"
)

func TestIntentAndOutcomeAreWrittenAhead(t *testing.T) {
	w, broker := unlocked(t)
	agent := w.ApprovedAgent()
	release := w.Service.Hold()
	call := agent.Begin("restart", worker)
	awaitRequests(w, 2)
	equal(t, "intents on disk", len(w.Events().Of(event.Intent)), 2)
	release()
	response := expect(t, call(), event.StateCompleted, "")
	broker.Kill()
	inOrder(t, w.Events().About(response.OperationID), event.Intent, event.Outcome)

	contains(t, w.Serve().Log(), "did not shut down cleanly")
	equal(t, "the start's reason", w.Await("", event.BrokerStart).Reason, event.ReasonUnclean)
}

func TestNothingRunsOnceTheJournalIsFull(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	broker := w.ServeWith(w.Command("/bin/sh", "-c", `ulimit -f 32 && exec "$0" serve`, w.SP))
	w.Unlock()
	agent := w.ApprovedAgent()
	heard := 1
	response := agent.Call("status", worker)
	for ; response.State == event.StateCompleted; response = agent.Call("status", worker) {
		heard++
	}
	if response.Reason != wire.ReasonUnavailable || response.Result != nil {
		t.Errorf("the agent heard %+v", response)
	}
	equal(t, "exit code", broker.Wait(), 1)
	contains(t, broker.Log(), "nothing may run without a record", "file too large", "hint:")
	events := w.Events()
	equal(t, "intents", len(events.Of(event.Intent)), w.Service.Requests())
	equal(t, "outcomes", len(events.Of(event.Outcome)), heard)
	w.Serve()
}

func TestDamagedJournalIsRefused(t *testing.T) {
	sessions := func(h home.Home) string {
		return filepath.Join(h.Journal(), "sessions", "00000000000000000001.seg")
	}
	for name, damage := range map[string]func(*testing.T, home.Home){
		"a changed byte": func(t *testing.T, h home.Home) {
			data := []byte(read(t, sessions(h)))
			data[len(data)/2] ^= 1
			must.OK(t, os.WriteFile(sessions(h), data, 0o600))
		},
		"a cut tail": func(t *testing.T, h home.Home) {
			must.OK(t, os.Truncate(sessions(h), int64(len(read(t, sessions(h)))-1)))
		},
		"a lost seal key": func(t *testing.T, h home.Home) { must.OK(t, os.Remove(h.Path(chain.SealKeyPath))) },
		"no journal":      func(t *testing.T, h home.Home) { must.OK(t, os.RemoveAll(h.Journal())) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.Bare(t)
			w.Init()
			h := home.Home(w.Home)
			damage(t, h)
			journal, _ := os.ReadFile(sessions(h))
			vault := read(t, h.Vault())
			fails(t, w.Run("serve"), 1, "sp recover --reason")
			fails(t, w.Run(addCredential(w, "late")...), 1, "sp recover --reason")
			if after, _ := os.ReadFile(sessions(h)); string(after) != string(journal) || read(t, h.Vault()) != vault {
				t.Error("the home was changed")
			}
			w.MustWithSecret("recover", "--reason", name)
			w.Serve()
		})
	}
}

func TestSessionEndAndLockAreSealed(t *testing.T) {
	w, _ := unlocked(t)
	sealed := func() uint64 {
		result, err := verify.Journal(t.Context(), os.DirFS(home.Home(w.Home).Journal()), verify.Options{})
		must.OK(t, err)
		return result.SealedThrough
	}
	raw := approvedRaw(t, w)
	raw.CloseInput()
	raw.End()
	if through, end := sealed(), w.Await(raw.Welcome.SessionID, event.SessionEnd).Sequence; through < end {
		t.Errorf("sealed through %d, and the session ended at %d", through, end)
	}
	w.Must("lock")
	if through, lock := sealed(), w.Await("", event.VaultLock).Sequence; through < lock {
		t.Errorf("sealed through %d, and the vault locked at %d", through, lock)
	}
}

func TestOneBrokerForAHomeOfAnyDepth(t *testing.T) {
	t.Parallel()
	w := harness.Bare(t)
	w.Home = filepath.Join(w.Dir, strings.Repeat("deep/", 40), "home")
	fails(t, w.Run("serve"), 1, "sp init")
	fails(t, w.Run("lock"), 1, "sp init")
	w.Init()
	trusted := must.Get(trust.Read(w.Home))
	want := fmt.Sprintf(`{"running":false,"locked":true,"sessions":0,"pending":0,"origin":%q,"fingerprint":%q}`, trusted.Origin, trust.Fingerprint(trusted))
	equal(t, "status", w.Must("status", "--json").Stdout, want+"\n")
	fails(t, w.Run("pending"), 1, "not running", "sp serve")
	fails(t, w.Run("serve", "--approval-wait=2m"), 2, "at most 50s")
	w.Must("lock")

	first := w.Serve()
	fails(t, w.Run("serve"), 1, "already running")
	equal(t, "pid", w.Status().PID, first.PID)
	first.Kill()
	equal(t, "running", w.Status().Running, false)
	w.Serve()
	w.Unlock()
	contains(t, w.Must("status").Stdout, "broker: running", "vault: unlocked")
}
