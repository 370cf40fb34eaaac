//go:build unix

package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

// transcriptFile gets every MCP message that the agent sends or receives.
const transcriptFile = "mcp-transcript.txt"

// runAgent is the MCP client. It starts sp mcp, calls the tool that each line of
// its input names, and prints each result on a line.
func runAgent(ctx context.Context) error {
	transcript, err := os.Create(transcriptFile)
	if err != nil {
		return err
	}
	defer transcript.Close()
	transport := &mcp.LoggingTransport{Transport: &mcp.CommandTransport{Command: exec.CommandContext(ctx, "sp", "mcp")}, Writer: transcript}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "demo-agent", Version: "1.0"}, nil).Connect(ctx, transport, nil)
	if err != nil {
		return err
	}
	_, err = session.ListTools(ctx, nil)
	for input := bufio.NewScanner(os.Stdin); err == nil && input.Scan(); {
		tool, args, _ := strings.Cut(input.Text(), " ")
		var result *mcp.CallToolResult
		if result, err = session.CallTool(ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(args)}); err == nil {
			err = safetext.WriteJSON(os.Stdout, result.StructuredContent)
		}
	}
	return errors.Join(err, session.Close())
}

// An agent is the story's handle on the process that runs runAgent.
type agent struct {
	stage   *stage
	cmd     *exec.Cmd
	calls   io.WriteCloser
	results *bufio.Reader
}

func startAgent(s *stage) *agent {
	self, selfErr := os.Executable()
	cmd := exec.CommandContext(s.ctx, self, "-agent")
	cmd.Stderr = os.Stderr
	calls, callsErr := cmd.StdinPipe()
	results, resultsErr := cmd.StdoutPipe()
	s.fail(errors.Join(selfErr, callsErr, resultsErr))
	s.start(cmd)
	return &agent{s, cmd, calls, bufio.NewReader(results)}
}

func (a *agent) ask(tool, environment, service string) {
	if a.stage.err == nil {
		call := fmt.Sprintf(`%s {"environment":%q,"service":%q}`, tool, environment, service)
		fmt.Println(paint.Paint(term.Bold, "agent> "+call))
		_, err := fmt.Fprintln(a.calls, call)
		a.stage.fail(err)
	}
}

func (a *agent) hear(phrases ...string) {
	if a.stage.err == nil {
		result, err := a.results.ReadString('\n')
		fmt.Print("agent< ", result)
		a.stage.fail(err)
		a.stage.expect("the agent", result, phrases)
	}
}

func (a *agent) quit() {
	if a.stage.err == nil {
		a.stage.fail(a.calls.Close())
		a.stage.wait(a.cmd)
	}
}
