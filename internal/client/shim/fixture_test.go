package shim

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/internal/broker/procid"
	"github.com/spoor-audit/spoor/internal/broker/socket"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// These tests run the real sp mcp against a broker that they play themselves,
// which can stop at any point. Those in internal/e2e use the real one.

const deadline = time.Minute

var statusTool = wire.Tool{
	Name: "status", Description: "State of a service", ReadOnly: true,
	InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"integer","maximum":18446744073709551615}}}`),
}

func newHome(t *testing.T) home.Home {
	t.Helper()
	t.Parallel()
	testbin.Build(t, "cmd/sp") // before any deadline runs
	h := home.Home(t.TempDir())
	must.OK(t, os.Chmod(string(h), 0o700))
	must.OK(t, wire.WriteTools(h, []wire.Tool{statusTool}))
	return h
}

// shimCommand has an empty environment, as some clients give it.
func shimCommand(t *testing.T, h home.Home, args ...string) *exec.Cmd {
	cmd := exec.Command(testbin.Build(t, "cmd/sp"), append([]string{"mcp", "--home", string(h)}, args...)...)
	cmd.Env = append([]string{}, testbin.WatchRaces(t)...)
	return cmd
}

type playedBroker struct {
	t        *testing.T
	listener *socket.Listener
	sessions int
}

func playBroker(t *testing.T, h home.Home) *playedBroker {
	t.Helper()
	listener, err := socket.Listen(h)
	must.OK(t, err)
	timer := time.AfterFunc(deadline, func() { listener.Close() })
	t.Cleanup(func() {
		timer.Stop()
		listener.Close()
	})
	return &playedBroker{t: t, listener: listener}
}

type playedSession struct {
	*procid.Conn
	t      *testing.T
	reader *wire.Reader
	hello  wire.Hello
	id     string
}

func (b *playedBroker) hear() *playedSession {
	b.t.Helper()
	conn, err := b.listener.Accept()
	must.OK(b.t, err)
	b.t.Cleanup(func() { conn.Close() })
	must.OK(b.t, conn.SetDeadline(time.Now().Add(deadline)))
	b.sessions++
	s := &playedSession{Conn: conn, t: b.t, reader: wire.NewReader(conn), id: fmt.Sprint("s_", b.sessions)}
	must.OK(b.t, s.reader.Read(&s.hello, wire.MaxHelloBytes))
	return s
}

func (b *playedBroker) welcome() *playedSession {
	b.t.Helper()
	s := b.hear()
	s.send(wire.Welcome{Version: wire.Version, SessionID: s.id, Nonce: "nonce of " + s.id})
	return s
}

func (s *playedSession) send(message any) {
	s.t.Helper()
	must.OK(s.t, wire.Write(s, message, wire.MaxMessageBytes))
}

func (s *playedSession) request(sequence uint64) (request wire.Request) {
	s.t.Helper()
	must.OK(s.t, s.reader.Read(&request, wire.MaxRequestBytes))
	if request.SessionID != s.id || request.Nonce != "nonce of "+s.id || request.Sequence != sequence {
		s.t.Fatalf("got %+v, want request %d of %s", request, sequence, s.id)
	}
	return request
}

// echo completes a call with its arguments as the body.
func (s *playedSession) echo(request wire.Request) {
	s.t.Helper()
	s.send(wire.Notice{Response: &wire.Response{
		OperationID: "op_1", Sequence: request.Sequence, State: event.StateCompleted,
		Result: &wire.Result{Status: new(200), BodyRef: "activity:8841", Body: request.Action},
	}})
}

func (s *playedSession) end(reason string) {
	s.t.Helper()
	s.send(wire.Notice{End: &wire.Error{Reason: reason, Message: "the session has ended"}})
	s.Close()
}

// A rawClient speaks JSON-RPC by hand.
type rawClient struct {
	t      *testing.T
	cmd    *exec.Cmd
	in     io.WriteCloser
	out    *bufio.Reader
	stderr strings.Builder // complete once cmd has been waited for
}

type rawMessage struct {
	JSONRPC string
	ID      json.RawMessage
	Method  string
	Result  json.RawMessage
	Error   struct{ Code int }
}

func startRaw(t *testing.T, cmd *exec.Cmd) *rawClient {
	t.Helper()
	c := &rawClient{t: t, cmd: cmd}
	stdin, in, err := os.Pipe()
	must.OK(t, err)
	out, stdout, err := os.Pipe()
	must.OK(t, err)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stdout, &c.stderr
	must.OK(t, cmd.Start())
	stdin.Close()
	stdout.Close()
	t.Cleanup(func() {
		in.Close()
		out.Close()
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	must.OK(t, out.SetReadDeadline(time.Now().Add(deadline)))
	c.in, c.out = in, bufio.NewReader(out)
	return c
}

func initializeLine(revision string) string {
	return `{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"` + revision + `","capabilities":{},"clientInfo":{"name":"raw","version":"1.0"}}}`
}

func (c *rawClient) initialize(revision string) *rawClient {
	c.t.Helper()
	c.send(initializeLine(revision))
	if result := string(c.next().Result); !strings.Contains(result, `"protocolVersion":"`+revision) || !strings.Contains(result, `"listChanged":true`) {
		c.t.Fatalf("initialize gave %s", result)
	}
	c.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func connectRaw(t *testing.T, h home.Home) *rawClient {
	t.Helper()
	return startRaw(t, shimCommand(t, h)).initialize("2025-06-18")
}

func (c *rawClient) send(line string) {
	c.t.Helper()
	_, err := io.WriteString(c.in, line+"\n")
	must.OK(c.t, err)
}

func (c *rawClient) call(id int, tool, arguments string) {
	c.t.Helper()
	c.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":%q,"arguments":%s}}`, id, tool, arguments))
}

// next fails the test if stdout has anything but protocol.
func (c *rawClient) next() (message rawMessage) {
	c.t.Helper()
	line, err := c.out.ReadBytes('\n')
	if err != nil || json.Unmarshal(line, &message) != nil || message.JSONRPC != "2.0" {
		c.t.Fatalf("stdout has %q, %v", line, err)
	}
	return message
}

type toolResult struct {
	id         string
	structured string
	isError    bool
	resultType string
	wire.Response
}

func (c *rawClient) result() toolResult {
	c.t.Helper()
	message := c.next()
	var result struct {
		Content           []struct{ Type, Text string }
		StructuredContent json.RawMessage
		IsError           bool
		ResultType        string
	}
	must.OK(c.t, json.Unmarshal(message.Result, &result))
	if len(result.Content) != 1 || result.Content[0].Type != "text" || result.Content[0].Text != string(result.StructuredContent) {
		c.t.Fatalf("the text does not repeat the structured content: %s", message.Result)
	}
	got := toolResult{id: string(message.ID), structured: string(result.StructuredContent), isError: result.IsError, resultType: result.ResultType}
	must.OK(c.t, json.Unmarshal(result.StructuredContent, &got.Response))
	return got
}

func (c *rawClient) want(state event.State, reason, message string) toolResult {
	c.t.Helper()
	got := c.result()
	if got.State != state || got.Reason != reason || got.isError != (reason != "") || !strings.Contains(got.Message, message) {
		c.t.Fatalf("got %s with isError %v, want %s, reason %q, and %q in the message", got.structured, got.isError, state, reason, message)
	}
	return got
}
