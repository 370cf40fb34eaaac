package mcp_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/test/rig"
)

const sdkVersion = "1.32.3"

// startClient returns the client's process, and a function that starts a step.
// The function that this returns waits for the step's answer.
func startClient(t *testing.T, w *harness.World) (*harness.Process, func(step string) func() string) {
	node, npm := must.Get(rig.System("nodejs", "node")), must.Get(rig.System("npm", "npm"))
	installed := filepath.Join(rig.ToolsDir(), "npm", "mcp-sdk-"+sdkVersion)
	must.Get(rig.Install(filepath.Join(installed, "package-lock.json"),
		exec.Command(npm, "install", "--prefix", installed, "--ignore-scripts", "--no-audit", "--no-fund", "@modelcontextprotocol/sdk@"+sdkVersion)))
	// The world's user may not be able to reach the checkout.
	sdk := filepath.Join(w.Dir, "sdk")
	testbin.Expect(t, 0, "cp", "-R", installed, sdk)
	testbin.Expect(t, 0, "chmod", "-R", "a+rX", sdk)
	script, err := os.ReadFile("client.mjs")
	must.OK(t, err)

	// The SDK clears most of the environment, so the home is an argument.
	cmd := w.Command(node, w.WriteFile("client.mjs", string(script)), sdk, w.SP, "mcp", "--home", w.Home)
	in, err := cmd.StdinPipe()
	must.OK(t, err)
	out, err := cmd.StdoutPipe()
	must.OK(t, err)
	answers := bufio.NewScanner(out)
	return w.Start(cmd), func(step string) func() string {
		fmt.Fprintln(in, step)
		return func() string {
			t.Helper()
			if !answers.Scan() {
				t.Fatalf("the client stopped at %s", step)
			}
			return answers.Text()
		}
	}
}

func wantResult(t *testing.T, answer string, state event.State, reason string) wire.Response {
	t.Helper()
	var result struct {
		Content           []struct{ Text string }
		StructuredContent json.RawMessage
		IsError           bool
	}
	var response wire.Response
	must.OK(t, json.Unmarshal([]byte(answer), &result))
	must.OK(t, json.Unmarshal(result.StructuredContent, &response))
	if response.State != state || response.Reason != reason || result.IsError != (reason != "") || result.Content[0].Text != string(result.StructuredContent) {
		t.Fatalf("got %s, want %s %s", answer, state, reason)
	}
	return response
}

func TestTypeScriptSDK(t *testing.T) {
	w := harness.New(t)
	client, step := startClient(t, w)
	if got := step("list")(); got != `["deploy","restart","status"]` {
		t.Fatalf("the tools are %s", got)
	}
	wantResult(t, step("status")(), event.StateFailed, wire.ReasonUnavailable)

	w.Serve()
	w.Unlock()
	answer := step("status")
	card := w.Approve()
	if card.Verified.PID != client.PID || card.Verified.Kind != "interpreter" || card.Claimed.Name != "typescript-client" {
		t.Errorf("the card has %+v and %+v", card.Verified, card.Claimed)
	}
	if body := wantResult(t, answer(), event.StateCompleted, "").Result.Body; !strings.Contains(string(body), `"state":"healthy"`) {
		t.Errorf("the body is %s", body)
	}

	step("begin")()
	w.Cards(1)
	step("cancel")()
	w.Eventually("the card to lose its caller", func() bool { return w.Cards(1)[0].Queued })
	w.Approve()
	wantResult(t, step("deploy")(), event.StateCompleted, "")
	if got := w.Service.Requests(); got != 2 {
		t.Errorf("there were %d requests", got)
	}

	w.Apply(w.Service.Action("status", "GET", "routine"))
	if step("changed")(); step("list")() != `["status"]` {
		t.Error("the list has not changed")
	}
	step("close")()
	if reason := w.Await(card.SessionID, event.SessionEnd).Reason; reason != wire.ReasonDisconnected {
		t.Errorf("the session ended for the reason %q", reason)
	}
}
