package harness

import (
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/broker/socket"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// A Raw is a connection to the broker on which a test can say anything. It is
// made by a child of the parent, as a shim's is.
type Raw struct {
	Parent
	// Welcome is set by [World.RawSession].
	Welcome wire.Welcome

	reader   *wire.Reader
	sequence uint64
}

// Raw connects, and says nothing yet.
func (w *World) Raw() *Raw {
	w.t.Helper()
	return w.RawUnder(w.Puppet())
}

// RawUnder is [World.Raw] with a copy of the puppet as the parent.
func (w *World) RawUnder(puppet string) *Raw {
	w.t.Helper()
	parent := w.startParent(puppet, "agent", w.Puppet(), "relay", socket.Path(home.Home(w.Home)))
	return &Raw{Parent: parent, reader: wire.NewReader(parent.output)}
}

// Crowd returns a process that has made n connections, and sent the messages
// on each. It exits when the broker has closed them all.
func (w *World) Crowd(n int, messages ...any) *Process {
	w.t.Helper()
	var text strings.Builder
	for _, message := range messages {
		must.OK(w.t, wire.Write(&text, message, wire.MaxRequestBytes))
	}
	p := w.Start(w.Command(w.Puppet(), "crowd", socket.Path(home.Home(w.Home)), strconv.Itoa(n), text.String()))
	w.Eventually("the crowd to connect", func() bool { return strings.Contains(p.Log(), "connected") })
	return p
}

// RawSession connects and gets a session.
func (w *World) RawSession() *Raw {
	w.t.Helper()
	r := w.Raw()
	r.Send(wire.Hello{Versions: []int{wire.Version}, Role: wire.RoleAgent})
	if must.OK(w.t, r.Read(&r.Welcome)); r.Welcome.Error != nil {
		w.t.Fatal(r.Welcome.Error)
	}
	return r
}

// Request returns the session's next request, unsent.
func (r *Raw) Request(tool string, args Args) wire.Request {
	r.sequence++
	return wire.Request{
		SessionID: r.Welcome.SessionID, Nonce: r.Welcome.Nonce, Sequence: r.sequence,
		Capability: tool, Action: json.RawMessage(r.encode(args)),
	}
}

func (r *Raw) encode(message any) string {
	r.w.t.Helper()
	line, err := json.Marshal(message)
	must.OK(r.w.t, err)
	return string(line)
}

// Send sends a message as JSON.
func (r *Raw) Send(message any) { r.SendLine(r.encode(message)) }

// SendFromChild has another process send the message on this connection.
func (r *Raw) SendFromChild(message any) { r.SendLine("|" + r.encode(message)) }

// SendLine sends any text, and a newline.
func (r *Raw) SendLine(line string) {
	_, _ = r.input.WriteString(line + "\n") // if the broker has hung up, Read says so
}

// Read decodes the broker's next message. It returns io.EOF once the broker has hung up.
func (r *Raw) Read(message any) error {
	if err := r.output.SetReadDeadline(time.Now().Add(patience)); err != nil {
		return err
	}
	return r.reader.Read(message, wire.MaxMessageBytes)
}

// Response reads the next notice, which must be a response.
func (r *Raw) Response() wire.Response {
	r.w.t.Helper()
	var notice wire.Notice
	if must.OK(r.w.t, r.Read(&notice)); notice.Response == nil {
		r.w.t.Fatalf("the session ended: %v", notice.End)
	}
	return *notice.Response
}

// End reads past any responses to the end of the session, and sees the broker hang up.
func (r *Raw) End() wire.Error {
	r.w.t.Helper()
	var notice wire.Notice
	for notice.End == nil {
		must.OK(r.w.t, r.Read(&notice))
	}
	if err := r.Read(&wire.Notice{}); !errors.Is(err, io.EOF) {
		r.w.t.Fatalf("after the end of the session: %v, want EOF", err)
	}
	return *notice.End
}
