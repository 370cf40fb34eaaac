package harness

import (
	"bufio"
	"fmt"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// A LineAgent is an agent with no MCP library, so that timing it times Spoor alone.
type LineAgent struct {
	Parent
	answers *bufio.Reader
	lastID  int
}

// LineAgent starts an agent and initializes it. Its session begins with its first call.
func (w *World) LineAgent() *LineAgent {
	w.t.Helper()
	a := &LineAgent{Parent: w.startParent(w.Puppet(), "agent", w.SP, "mcp")}
	a.answers = bufio.NewReader(a.output)
	_, err := a.Ask("initialize", `{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"`+ClientName+`","version":"1.0"}}`)
	must.OK(w.t, err)
	_, err = fmt.Fprintln(a.input, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	must.OK(w.t, err)
	return a
}

// Ask sends a JSON-RPC request and returns the next line.
func (a *LineAgent) Ask(method, params string) (string, error) {
	a.lastID++
	if _, err := fmt.Fprintf(a.input, `{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`+"\n", a.lastID, method, params); err != nil {
		return "", err
	}
	return a.answers.ReadString('\n')
}
