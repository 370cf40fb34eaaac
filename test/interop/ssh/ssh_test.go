//go:build unix

package ssh

import (
	"encoding/json"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

type output struct {
	ExitStatus      int `json:"exit_status"`
	Stdout, Stderr  string
	StdoutTruncated bool `json:"stdout_truncated"`
}

func expect(t *testing.T, got wire.Response, state event.State, reason string) (out output) {
	t.Helper()
	if got.State != state || got.Reason != reason {
		t.Fatalf("got %+v, want %s, %q", got, state, reason)
	}
	if got.Result != nil && got.Result.Body != nil {
		must.OK(t, json.Unmarshal(got.Result.Body, &out))
	}
	return out
}

func printing(host, a, b string) harness.Args {
	return harness.Args{"host_id": host, "command_id": "print", "args": harness.Args{"a": a, "b": b}}
}

// The steps share one broker and one server, and run in order.
func TestAgainstOpenSSH(t *testing.T) {
	w := harness.Bare(t)
	w.Init()
	server := startSSHD(t, w.MustWithSecret("credential", "add", "key", "--kind", "ssh", "--generate", "--approve", "session").Stdout)
	w.Apply(server.catalog())
	w.Serve()
	w.Unlock()
	agent := w.Agent()
	first := agent.Begin("ssh_exec", printing("ed25519", "a", "b"))
	w.Approve()
	expect(t, first(), event.StateCompleted, "")

	t.Run("each type of host key", func(t *testing.T) {
		for _, host := range keyTypes {
			expect(t, agent.Call("ssh_exec", printing(host, "a", "b")), event.StateCompleted, "")
		}
	})

	t.Run("arguments arrive whole", func(t *testing.T) {
		random := rand.New(rand.NewPCG(22, 22))
		atoms := append(strings.Fields(`' " \ $HOME $(echo) ; & | > * ~ # ! {a,b} é `+"`"), " ", "\t", "\n")
		for round := range 12 {
			var a, b string
			for range 3 * round {
				a, b = a+atoms[random.IntN(len(atoms))], b+atoms[random.IntN(len(atoms))]
			}
			if out := expect(t, agent.Call("ssh_exec", printing("ed25519", a, b)), event.StateCompleted, ""); out.Stdout != a+"\x00--b="+b+"\x00" {
				t.Errorf("%q and %q arrived as %q", a, b, out.Stdout)
			}
		}
	})

	t.Run("status and bounded output", func(t *testing.T) {
		out := expect(t, agent.Call("ssh_exec", harness.Args{"host_id": "ed25519", "command_id": "flood"}), event.StateCompleted, "exit-status")
		if want := (output{7, strings.Repeat("y\n", 50), "late\n", true}); out != want {
			t.Errorf("got %+v", out)
		}
	})

	t.Run("refusals make no connection", func(t *testing.T) {
		connections := strings.Count(server.read("log"), "Connection from")
		forwarding := printing("ed25519", "a", "b")
		forwarding["options"] = []string{"-A", "-L", "8080:localhost:80"}
		expect(t, agent.Call("ssh_exec", forwarding), event.StateDenied, "invalid-arguments")
		expect(t, agent.Call("ssh_exec", printing("ed25519", "--help", "")), event.StateDenied, "invalid-arguments")
		expect(t, agent.Call("ssh_exec", printing("unknown", "a", "b")), event.StateDenied, "not-allowed")
		expect(t, agent.Call("ssh_exec", harness.Args{"host_id": "rsa", "command_id": "sh"}), event.StateDenied, "not-allowed")
		expect(t, agent.Call("ssh_diagnose", harness.Args{"host_id": "rsa", "command": "true"}), event.StateDenied, "not-allowed")
		if now := strings.Count(server.read("log"), "Connection from"); now != connections || now == 0 {
			t.Errorf("the server had %d connections, and now %d", connections, now)
		}
	})

	t.Run("ssh_diagnose is confirmed each time", func(t *testing.T) {
		const command = `test -t 0 || echo "no terminal, no agent$SSH_AUTH_SOCK" | tr n N`
		for range 2 {
			result := agent.Begin("ssh_diagnose", harness.Args{"host_id": "ed25519", "command": command})
			if card := w.Approve(); card.Scope != event.ScopeCall || card.Request.Command != command {
				t.Errorf("the card is %+v", card)
			}
			if out := expect(t, result(), event.StateCompleted, ""); out.Stdout != "No termiNal, No ageNt\n" {
				t.Errorf("got %+v", out)
			}
		}
	})

	t.Run("the server saw only exec requests", func(t *testing.T) {
		requests := regexp.MustCompile(`server_input_(channel_req: channel \d+ request|global_request: rtype|channel_open: ctype) (\S+)`)
		var kinds []string
		for _, match := range requests.FindAllStringSubmatch(server.read("log"), -1) {
			kinds = append(kinds, match[2])
		}
		if slices.Sort(kinds); !slices.Equal(slices.Compact(kinds), []string{"exec", "session"}) {
			t.Errorf("got %q", slices.Compact(kinds))
		}
	})

	t.Run("the time limit", func(t *testing.T) {
		if out := expect(t, agent.Call("ssh_exec", harness.Args{"host_id": "ed25519", "command_id": "slow"}), event.StateIndeterminate, "timeout"); out.Stdout != "started\n" {
			t.Errorf("got %+v", out)
		}
		w.Eventually("the request to kill it", func() bool { return strings.Contains(server.read("log"), "request signal") })
		pid, err := strconv.Atoi(server.read("pid"))
		must.OK(t, err)
		// OpenSSH 9.2 refuses to signal a command of root's.
		w.Eventually("the command's end, or the server's refusal", func() bool {
			refused := strings.Contains(server.read("log"), "session signalling requires privilege separation")
			return syscall.Kill(pid, 0) != nil || refused && server.user == "root"
		})
	})

	t.Run("a rotated key works once it is authorized", func(t *testing.T) {
		line := w.MustWithSecret("credential", "rotate", "key", "--generate").Stdout
		expect(t, agent.Call("ssh_exec", printing("ed25519", "a", "b")), event.StateFailed, "credential")
		server.authorize(line)
		expect(t, agent.Call("ssh_exec", printing("ed25519", "a", "b")), event.StateCompleted, "")
	})

	server.stop()
	expect(t, agent.Call("ssh_exec", printing("ed25519", "a", "b")), event.StateFailed, "refused")
	server.newHostKey("ed25519")
	server.start()

	t.Run("a changed host key", func(t *testing.T) {
		got := agent.Call("ssh_exec", printing("ed25519", "a", "b"))
		expect(t, got, event.StateFailed, "host-key")
		if log := server.read("log"); strings.Contains(log, "userauth") || !strings.Contains(log, "Connection from") {
			t.Errorf("the client tried to log in, or did not connect:\n%s", log)
		}
		outcomes := w.Events().Of(event.Outcome)
		if result := outcomes[len(outcomes)-1].Result; result.Error != "host-key" || !strings.Contains(result.Detail, "SHA256:") {
			t.Errorf("the journal has %+v", result)
		}
	})
}
