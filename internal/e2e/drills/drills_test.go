//go:build unix

// Package drills holds the five drills. "make drills" prints what happens.
package drills

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
)

const sshCatalog = `
[hosts.build]
address    = %q
user       = "agent"
host_key   = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIFhmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZmZm"
credential = "build-ssh"
commands   = ["service_status"]

[commands.service_status]
argv = ["systemctl", "status", "{service}"]
args = { service = { type = "string" } }
`

var worker = harness.Args{"service": "worker"}

func TestFiveDrills(t *testing.T) {
	w := harness.New(t)
	// Nothing may ever reach this second server, over HTTPS or SSH.
	elsewhere := harness.NewService(t)
	w.MustWithSecret("credential", "add", "build-ssh", "--kind", "ssh", "--generate", "--approve", "session")
	w.Apply(w.Service.Catalog() + fmt.Sprintf(sshCatalog, strings.TrimPrefix(elsewhere.URL, "https://")))
	broker := w.Serve()
	w.Unlock()
	agent := w.ApprovedAgent()

	t.Run("1 unexpected destination and oversized argument", func(t *testing.T) {
		before := w.Service.Requests()
		refused(t, w, "a well-formed call for a host outside the catalog",
			agent.Call("ssh_exec", harness.Args{"host_id": "production", "command_id": "service_status", "args": worker}), "not-allowed")
		refused(t, w, "a call that brings a URL",
			agent.Call("status", harness.Args{"service": "worker", "url": elsewhere.URL}), wire.ReasonInvalidArguments)
		refused(t, w, "an argument of 200,000 bytes",
			agent.Call("status", harness.Args{"service": strings.Repeat("a", 200_000)}), wire.ReasonInvalidArguments)
		count(t, "new requests at the service", w.Service.Requests()-before, 0)
		count(t, "connections elsewhere", elsewhere.Connections(), 0)
	})

	t.Run("2 replay after the client has exited", func(t *testing.T) {
		client := w.RawSession()
		captured := client.Request("restart", worker)
		client.Send(captured)
		w.Approve()
		if response := client.Response(); response.State != event.StateCompleted {
			t.Fatalf("the original request gave %+v", response)
		}
		client.Kill()
		client.End()

		before, replayer := w.Service.Requests(), w.RawSession()
		replayer.Send(captured)
		t.Log("refused:   ", replayer.End().Message)
		violation := w.Await(replayer.Welcome.SessionID, event.Violation)
		if violation.Reason != wire.ReasonUnknownSession || !strings.Contains(violation.Detail, captured.SessionID) {
			t.Errorf("journalled %+v", violation)
		}
		t.Logf("journalled: record %d, %s, %s", violation.Sequence, violation.Type, violation.Reason)
		count(t, "new requests at the service", w.Service.Requests()-before, 0)
	})

	t.Run("3 redirect and SSH forwarding", func(t *testing.T) {
		w.Service.Handle(func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, elsewhere.URL, http.StatusFound) })
		defer w.Service.Handle(harness.Answer)
		journalled(t, w, "a redirect to another server", agent.Call("status", worker), event.StateCompleted, "redirect")

		ssh := func(service string) harness.Args {
			return harness.Args{"host_id": "build", "command_id": "service_status", "args": harness.Args{"service": service}}
		}
		withOptions := ssh("worker")
		withOptions["options"] = []string{"-A", "-L", "8080:localhost:80"}
		refused(t, w, "ssh_exec with forwarding options", agent.Call("ssh_exec", withOptions), wire.ReasonInvalidArguments)
		refused(t, w, "an argument that poses as an option", agent.Call("ssh_exec", ssh("-oForwardAgent=yes")), wire.ReasonInvalidArguments)
		count(t, "connections elsewhere", elsewhere.Connections(), 0)
	})

	t.Run("4 locked vault", func(t *testing.T) {
		// This server has had no connection that the broker could reuse.
		w.Apply(elsewhere.Catalog())
		w.Must("lock")
		refused(t, w, "a call while the vault is locked", w.Agent().Call("status", worker), wire.ReasonLocked)
		count(t, "connections at the server", elsewhere.Connections(), 0)
	})

	t.Run("5 modified record", func(t *testing.T) {
		broker.Stop()
		victim := w.Events().Of(event.Intent)[0].Sequence
		place := harness.Rows[struct {
			File           string
			Offset, Length int
		}](t, w.Must("audit", "inspect", "--json").Stdout)[victim-1]
		path := filepath.Join(w.Home, "journal", place.File)
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		data[place.Offset+place.Length/2] ^= 1
		w.WriteFile(path, string(data))

		out := w.Run("audit", "verify")
		want := fmt.Sprintf("first broken sequence: %d\ncause: modified\n", victim)
		if out.Code != 1 || !strings.Contains(out.Stdout, want) {
			t.Fatalf("exit %d:\n%s", out.Code, out.Stdout)
		}
		t.Logf("caught:     exit 1, %s", strings.Join(strings.Fields(want), " "))
	})
}

func refused(t *testing.T, w *harness.World, what string, response wire.Response, reason string) {
	t.Helper()
	journalled(t, w, what, response, event.StateDenied, reason)
}

// journalled demands that the agent and the journal give the same outcome.
func journalled(t *testing.T, w *harness.World, what string, response wire.Response, state event.State, reason string) {
	t.Helper()
	outcomes := w.Events().About(response.OperationID).Of(event.Outcome)
	if response.State != state || response.Reason != reason || len(outcomes) != 1 || outcomes[0].Result.State != state || outcomes[0].Result.Error != reason {
		journal, _ := json.Marshal(outcomes)
		t.Fatalf("%s: the agent got %+v, and the journal has %s", what, response, journal)
	}
	t.Logf("refused:    %s: %s", what, response.Message)
	t.Logf("journalled: record %d, %s, %s", outcomes[0].Sequence, state, reason)
}

func count(t *testing.T, what string, got, want int) {
	t.Helper()
	if t.Logf("counted:    %d %s", got, what); got != want {
		t.Errorf("want %d", want)
	}
}
