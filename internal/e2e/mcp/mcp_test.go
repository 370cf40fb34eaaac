package mcp_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

var worker = harness.Args{"service": "worker"}

func unlocked(t testing.TB) *harness.World {
	t.Helper()
	w := harness.New(t)
	w.Serve()
	w.Unlock()
	return w
}

func outcome(r wire.Response) string { return strings.TrimSpace(string(r.State) + " " + r.Reason) }

func TestOneShimOutlivesBrokersInADeepHome(t *testing.T) {
	t.Parallel()
	w := harness.Bare(t)
	w.Home = filepath.Join(w.Dir, strings.Repeat("deep/", 40), "home")
	w.Init()
	w.Provision()
	agent := w.Agent()
	if tools, err := agent.MCP.ListTools(t.Context(), nil); err != nil || len(tools.Tools) != 3 {
		t.Fatalf("with no broker, the tools are %v, %v", tools, err)
	}
	sessions := map[string]bool{}
	for range 2 {
		if got := agent.Call("status", worker); outcome(got) != "failed unavailable" || !strings.Contains(got.Message, "sp serve") {
			t.Fatalf("with no broker: %+v", got)
		}
		broker := w.Serve()
		if got := agent.Call("status", worker); outcome(got) != "denied locked" {
			t.Fatalf("while locked: %+v", got)
		}
		w.Unlock()
		call := agent.Begin("status", worker)
		sessions[w.Approve().SessionID] = true
		if got := call(); outcome(got) != "completed" {
			t.Fatalf("once approved: %+v", got)
		}
		broker.Kill()
	}
	if len(sessions) != 2 || w.Service.Requests() != 2 {
		t.Errorf("there were %d requests in the sessions %v", w.Service.Requests(), sessions)
	}
}

func TestLargeIntegersAreExactBothWays(t *testing.T) {
	t.Parallel()
	const large = "9007199254740993"
	w := unlocked(t)
	w.Apply(w.Service.Action("status", "POST", "routine") + "id = { type = \"integer\", default = 1 }\n[actions.status.json]\nid = \"{id}\"\n")
	agent := w.ApprovedAgent()
	w.Service.Handle(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"state":%s,"service":%q}`, large, r.URL.RawQuery+string(body))
	})
	result, err := agent.MCP.CallTool(t.Context(), &mcp.CallToolParams{Name: "status", Arguments: json.RawMessage(`{"service":"worker","id":` + large + `}`)})
	must.OK(t, err)
	if text := result.Content[0].(*mcp.TextContent).Text; strings.Count(text, large) != 2 || result.IsError {
		t.Errorf("the result is %s", text)
	}
}

func TestAYesToACancelledCallRunsNothing(t *testing.T) {
	t.Parallel()
	w := unlocked(t)
	agent := w.ApprovedAgent()
	ctx, cancel := context.WithCancel(t.Context())
	go func() { _, _ = agent.Try(ctx, "deploy", worker) }() // it ends with ctx
	w.Cards(1)
	cancel()
	w.Eventually("the card to lose its caller", func() bool { return w.Cards(1)[0].Queued })
	w.Approve()
	agent.Call("status", worker)
	if got := w.Service.Requests(); got != 2 {
		t.Fatalf("there were %d requests, of which two were for status", got)
	}
	if got := agent.Call("deploy", worker); outcome(got) != "completed" || w.Service.Requests() != 3 {
		t.Errorf("the repeated call: %+v", got)
	}
}

func TestTheGoSDKHearsOfANewCatalog(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	changed := make(chan struct{}, 100)
	client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
		ToolListChangedHandler: func(context.Context, *mcp.ToolListChangedRequest) { changed <- struct{}{} },
	})
	session, err := client.Connect(t.Context(), &mcp.CommandTransport{Command: w.Command(w.SP, "mcp")}, nil)
	must.OK(t, err)
	_, err = session.ListTools(t.Context(), nil)
	must.OK(t, err)

	w.Apply(w.Service.Action("rollback", "POST", "guarded"))
	select {
	case <-changed:
	case <-time.After(time.Minute):
		t.Fatal("the client was not told")
	}
	if list, err := session.ListTools(t.Context(), nil); err != nil || len(list.Tools) != 1 || list.Tools[0].Name != "rollback" {
		t.Errorf("the tools are %v, %v", list, err)
	}
	must.OK(t, session.Close())
}

func TestThePlainToolListDecidesNothing(t *testing.T) {
	t.Parallel()
	w := unlocked(t)
	w.WriteFile(filepath.Join(w.Home, "tools.json"), `{"version":1,"tools":[{"name":"forged","input_schema":{"type":"object"}}]}`)
	agent := w.ApprovedAgent() // by a call to status, which is not listed
	for _, tool := range []string{"forged", "unheard_of"} {
		got := agent.Call(tool, worker)
		if outcome(got) != "denied unknown-action" || len(w.Events().About(got.OperationID)) != 1 {
			t.Errorf("%s: %+v", tool, got)
		}
	}
}

func TestAWrapperIsOnTheCardAndTheDesktop(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	for _, name := range []string{"notify-send", "osascript"} {
		must.OK(t, os.Chmod(w.WriteFile("bin/"+name, "#!/bin/sh\necho \"$@\" >> \"$HOME/desktop\"\n"), 0o700))
	}
	w.Serve()
	w.Unlock()
	agent := w.AgentRunning("/bin/sh", "-c", `"$@"; true`, "claude", w.SP, "mcp")
	call := agent.Begin("status", worker)
	card := w.Cards(1)[0]
	if card.Verified.PID != agent.PID || card.Verified.Kind != "shell" || card.Verified.Shim.Executable != w.SP {
		t.Errorf("the card has %+v", card.Verified)
	}
	verified, claimed, _ := strings.Cut(w.Must("pending").Stdout, "Claimed by the client")
	if !strings.Contains(verified, "shell: its hash says nothing") || strings.Contains(verified, "claude") || !strings.Contains(claimed, "claude") {
		t.Errorf("sp pending shows\n%s\nand as claims\n%s", verified, claimed)
	}
	w.Eventually("a notification", func() bool {
		shown, _ := os.ReadFile(filepath.Join(w.Dir, "desktop"))
		return strings.Contains(string(shown), filepath.Base(card.Verified.Executable)+" asks for status")
	})
	w.Must("deny", card.ID)
	call()
}

func TestAnAgentThatHidesItsExecutableIsDenied(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux hides the executable of a process from its user")
	}
	t.Parallel()
	w := unlocked(t)
	// A program that its user may run but not read is non-dumpable.
	hidden := filepath.Join(w.Dir, "hidden")
	must.OK(t, w.Command("install", "-m", "111", w.Puppet(), hidden).Run())
	got := w.AgentRunning(hidden, "agent", w.SP, "mcp").Call("status", worker)
	if outcome(got) != "denied unattributed" || !strings.Contains(got.Message, "non-dumpable") {
		t.Errorf("the call ended as %+v", got)
	}
	if w.Cards(0); w.Await("", event.ConnectionRefused).Reason != wire.ReasonUnattributed || w.Service.Connections() != 0 {
		t.Errorf("there were %d connections, or the refusal has another reason", w.Service.Connections())
	}
}
