package action

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/action/sshaction"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
)

func sshKey(t *testing.T) (credential.Credential, ssh.Signer) {
	key, err := credential.GenerateSSHKey()
	c := credential.Credential{Kind: credential.SSH, Secret: credential.Secret(key)}
	signer, parsing := c.Signer()
	if err := errors.Join(err, parsing); err != nil {
		t.Fatal(err)
	}
	return c, signer
}

// An sshHost runs commands with sh, and notes all that a client asks for.
type sshHost struct {
	address, key string
	client       credential.Credential
	// hanging gets a value when the command "hang" has started.
	hanging chan struct{}

	mu    sync.Mutex
	asked []string
}

func (h *sshHost) note(what string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.asked = append(h.asked, what)
}

func (h *sshHost) expectAsked(t *testing.T, want ...string) {
	t.Helper()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !slices.Equal(h.asked, want) {
		t.Errorf("the client asked for %q, want %q", h.asked, want)
	}
}

func serveSSH(t *testing.T) *sshHost {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	client, clientKey := sshKey(t)
	_, hostKey := sshKey(t)
	h := &sshHost{address: listener.Addr().String(), key: publicLine(hostKey), client: client, hanging: make(chan struct{}, 1)}
	config := &ssh.ServerConfig{PublicKeyCallback: func(_ ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
		if h.note("login"); !slices.Equal(key.Marshal(), clientKey.PublicKey().Marshal()) {
			return nil, errors.New("unknown key")
		}
		return nil, nil
	}}
	config.AddHostKey(hostKey)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			h.note("connection")
			go h.serve(conn, config)
		}
	}()
	return h
}

func publicLine(key ssh.Signer) string {
	return strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key.PublicKey())))
}

func (h *sshHost) serve(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go func() {
		for request := range global {
			h.note(request.Type)
		}
	}()
	for opening := range channels {
		h.note(opening.ChannelType())
		channel, requests, err := opening.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			var payload struct{ Text string }
			h.note(request.Type)
			if request.Reply(true, nil) != nil || request.Type != "exec" || ssh.Unmarshal(request.Payload, &payload) != nil {
				continue
			}
			switch payload.Text {
			case "drop":
				fmt.Fprint(channel, "so far "+token[:9])
				channel.Close()
			case "hang":
				h.hanging <- struct{}{}
			default:
				runShell(channel, payload.Text)
			}
		}
	}
}

func runShell(channel ssh.Channel, command string) {
	defer channel.Close()
	cmd := exec.Command("sh", "-c", command)
	cmd.Stdout, cmd.Stderr = channel, channel.Stderr()
	_ = cmd.Run() // the status says how it went
	_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{uint32(cmd.ProcessState.ExitCode())}))
}

func (h *sshHost) set(t *testing.T, hostKey string, secret credential.Credential) *Set {
	set, err := New(catalog.Source{Text: fmt.Sprintf(`
[hosts.h]
address = %q
user = "agent"
host_key = %q
credential = "c"
commands = ["say"]
diagnose = true
[commands.say]
argv = ["sh", "-c", 'printf %%s "$1"; echo err >&2; exit 3', "sh", "{text}"]
args.text = { type = "string" }
max_result_bytes = 20`, h.address, hostKey)}, map[string]credential.Credential{"c": secret, "other": bearer})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func say(text string) string {
	return `{"host_id":"h","command_id":"say","args":{"text":"` + text + `"}}`
}

func TestSSHAsksForTheCommandAndNothingElse(t *testing.T) {
	h := serveSSH(t)
	set := h.set(t, h.key, h.client)
	got := run(t, set, "ssh_exec", say("a; $(b)"))
	expect(t, got, completed, sshaction.ReasonStatus, `{"exit_status":3,"stderr":"err\n","stderr_truncated":false,"stdout":"a; $(b)","stdout_truncated":false}`)
	h.expectAsked(t, "connection", "login", "session", "exec")

	got = run(t, set, "ssh_exec", say("twelve bytes "+token))
	if expectNoLeak(t, got, token); !got.Result.Truncated || !got.Result.SecretEchoed || !strings.Contains(string(got.Body), `"stdout_truncated":true`) {
		t.Errorf("got %s, %+v", got.Body, got.Result)
	}
}

func TestSSHRefusalsNeedNoConnection(t *testing.T) {
	h := serveSSH(t)
	set := h.set(t, h.key, h.client)
	refusal(t, set, "ssh_exec", `{"host_id":"`+h.address+`","command_id":"say"}`, ReasonNotAllowed)
	refusal(t, set, "ssh_exec", `{"host_id":"h","command_id":"sh"}`, ReasonNotAllowed)
	refusal(t, set, "ssh_exec", `{"host_id":"h","command_id":"say","args":{"text":"a"},"forward":"8080"}`, ReasonInvalidArguments)
	refusal(t, h.set(t, "ssh-ed25519 AAAA...", h.client), "ssh_exec", say("a"), ReasonNotAllowed)
	refusal(t, h.set(t, h.key, bearer), "ssh_exec", say("a"), ReasonNoCredential)
	h.client.Hosts = []string{"build.example.com:22"}
	refusal(t, h.set(t, h.key, h.client), "ssh_exec", say("a"), ReasonNotAllowed)
	h.expectAsked(t)
}

func TestSSHWithTheWrongKeys(t *testing.T) {
	h := serveSSH(t)
	stranger, strangerKey := sshKey(t)
	expect(t, run(t, h.set(t, publicLine(strangerKey), h.client), "ssh_exec", say("a")), failed, "host-key", "")
	h.expectAsked(t, "connection")
	expect(t, run(t, h.set(t, h.key, stranger), "ssh_exec", say("a")), failed, "credential", "")
}

func TestAnSSHCommandWithNoStatusIsIndeterminate(t *testing.T) {
	h := serveSSH(t)
	h.client.Approve = credential.PerSession
	set := h.set(t, h.key, h.client)
	plan := prepare(t, set, "ssh_diagnose", `{"host_id":"h","command":"hang"}`)
	if !plan.Capability.PerCall || plan.Request.Command != "hang" || plan.Capability.Name != "ssh_diagnose:h" {
		t.Errorf("got %+v", plan)
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		<-h.hanging
		cancel()
	}()
	if got := set.Run(ctx, plan); got.Result.State != indeterminate || got.Reason != "cancelled" || got.Result.Status != nil {
		t.Errorf("got %+v", got.Result)
	}
	expect(t, run(t, set, "ssh_diagnose", `{"host_id":"h","command":"drop"}`), indeterminate, "connection",
		`{"stderr":"","stderr_truncated":true,"stdout":"so far ","stdout_truncated":true}`)
}
