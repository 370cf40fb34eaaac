package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// ClientName is what agents claim to be.
const ClientName = "harness-agent"

// Args are a tool's arguments.
type Args = map[string]any

// A Parent is an agent's process. The test holds the other ends of its child's
// input and output, so they stay open whatever becomes of the parent.
type Parent struct {
	*Process
	input, output *os.File
}

// Puppet returns the path of the program that agents run.
func (w *World) Puppet() string { return w.Install("internal/testkit/harness/puppet", "puppet") }

func (w *World) startParent(program string, args ...string) Parent {
	w.t.Helper()
	childInput, input, err := os.Pipe()
	must.OK(w.t, err)
	defer childInput.Close()
	output, childOutput, err := os.Pipe()
	must.OK(w.t, err)
	defer childOutput.Close()
	cmd := w.Command(program, args...)
	cmd.Stdin, cmd.Stdout = childInput, childOutput
	p := Parent{w.Start(cmd), input, output}
	w.t.Cleanup(func() {
		input.Close()
		output.Close()
	})
	return p
}

// CloseInput gives the child EOF.
func (p Parent) CloseInput() { p.input.Close() }

// Exec makes the parent replace its program, and keep its child.
func (p Parent) Exec() { p.Signal(syscall.SIGUSR1) }

// An Agent is a process that has started sp mcp, with an MCP client attached.
type Agent struct {
	Parent
	MCP *mcp.ClientSession
	// SessionID is set by [World.ApprovedAgent].
	SessionID string
}

// Agent starts an agent. Its session begins with its first call.
func (w *World) Agent() *Agent {
	w.t.Helper()
	return w.AgentRunning(w.Puppet(), "agent", w.SP, "mcp")
}

// AgentRunning is [World.Agent] for another program that starts sp mcp.
func (w *World) AgentRunning(program string, args ...string) *Agent {
	w.t.Helper()
	a := &Agent{Parent: w.startParent(program, args...)}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	var err error
	client := mcp.NewClient(&mcp.Implementation{Name: ClientName, Version: "1.0"}, nil)
	a.MCP, err = client.Connect(ctx, &mcp.IOTransport{Reader: a.output, Writer: a.input}, nil)
	must.OK(w.t, err)
	return a
}

// ApprovedAgent returns an agent that has called status once, and whose session
// was approved with these flags. No other card may be pending.
func (w *World) ApprovedAgent(flags ...string) *Agent {
	w.t.Helper()
	a := w.Agent()
	args := Args{"service": "first"}
	first := a.Begin("status", args)
	a.SessionID = w.Approve(flags...).SessionID
	response := first()
	if response.State == event.StateQueued {
		response = a.Call("status", args)
	}
	if response.State != event.StateCompleted {
		w.t.Fatalf("the approved call ended as %+v", response)
	}
	return a
}

// Try calls a tool, and may be used from any goroutine.
func (a *Agent) Try(ctx context.Context, tool string, args Args) (response wire.Response, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	result, err := a.MCP.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: args})
	if err != nil {
		return response, err
	}
	structured, err := json.Marshal(result.StructuredContent)
	if err == nil {
		err = json.Unmarshal(structured, &response)
	}
	if err == nil && result.IsError != (response.Reason != "") {
		err = fmt.Errorf("isError is %v for %s", result.IsError, structured)
	}
	return response, err
}

// Call calls a tool, and fails the test unless there is a result.
func (a *Agent) Call(tool string, args Args) wire.Response {
	a.w.t.Helper()
	return a.Begin(tool, args)()
}

// Begin is [Agent.Call] in the background. The function waits for the result.
func (a *Agent) Begin(tool string, args Args) func() wire.Response {
	var response wire.Response
	failure := make(chan error, 1)
	go func() {
		var err error
		response, err = a.Try(context.Background(), tool, args)
		failure <- err
	}()
	return func() wire.Response {
		a.w.t.Helper()
		must.OK(a.w.t, <-failure)
		return response
	}
}
