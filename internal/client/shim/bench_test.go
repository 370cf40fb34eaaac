package shim

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/socket"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// BenchmarkCall is the shim's share of a call: its broker answers at once.
func BenchmarkCall(b *testing.B) {
	h := home.Home(b.TempDir())
	must.OK(b, os.Chmod(string(h), 0o700))
	must.OK(b, wire.WriteTools(h, []wire.Tool{statusTool}))
	listener, err := socket.Listen(h)
	must.OK(b, err)
	defer listener.Close()
	go answerAtOnce(listener)

	stdin, in, err := os.Pipe()
	must.OK(b, err)
	defer in.Close()
	out, stdout, err := os.Pipe()
	must.OK(b, err)
	go func() { _ = Run(b.Context(), Options{Home: h, In: stdin, Out: stdout, Log: io.Discard}) }()

	answers := bufio.NewScanner(out)
	b.ReportAllocs()
	for id := 1; b.Loop(); id++ {
		fmt.Fprintf(in, `{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"status","arguments":{"id":1},%s}}`+"\n", id, statelessMeta)
		if !answers.Scan() || !bytes.Contains(answers.Bytes(), []byte(`"state":"completed"`)) {
			b.Fatalf("got %s", answers.Bytes())
		}
	}
}

func answerAtOnce(listener *socket.Listener) {
	conn, err := listener.Accept()
	if err != nil {
		return
	}
	defer conn.Close()
	reader := wire.NewReader(conn)
	var answer any = wire.Welcome{Version: wire.Version}
	for request := new(wire.Request); reader.Read(request, wire.MaxRequestBytes) == nil; {
		if request.Sequence > 0 {
			answer = wire.Notice{Response: &wire.Response{Sequence: request.Sequence, State: event.StateCompleted, Result: &wire.Result{Body: request.Action}}}
		}
		if wire.Write(conn, answer, wire.MaxMessageBytes) != nil {
			return
		}
	}
}
