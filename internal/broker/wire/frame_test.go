package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"os"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/spoor-audit/spoor/internal/host/home"
)

func TestReadSaysWhatIsWrong(t *testing.T) {
	const limit = 32
	for input, want := range map[string]error{
		`{"sequence":1}` + "\n":                    nil,
		`{"sequence":1,"later":true}` + "\r\n":     nil,
		"{" + strings.Repeat(" ", limit-2) + "}\n": nil,
		"{" + strings.Repeat(" ", limit-1) + "}\n": ErrTooLarge,
		"":                                   io.EOF,
		`{"sequence":1}`:                     io.ErrUnexpectedEOF,
		"\n":                                 ErrMalformed,
		"null\n":                             ErrMalformed,
		"{}{}\n":                             ErrMalformed,
		`{"sequence":-1}` + "\n":             ErrMalformed,
		`{"sequence":1.5}` + "\n":            ErrMalformed,
		`{"action":"` + "\xff" + `"}` + "\n": ErrMalformed,
	} {
		if err := NewReader(iotest.OneByteReader(strings.NewReader(input))).Read(&Request{}, limit); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", input, err, want)
		}
	}
}

func TestReadGivesUpOnALongLine(t *testing.T) {
	line := strings.NewReader(strings.Repeat("x", 4*MaxRequestBytes))
	err := NewReader(line).Read(&Request{}, MaxRequestBytes)
	if taken := int(line.Size()) - line.Len(); !errors.Is(err, ErrTooLarge) || taken > MaxRequestBytes+8<<10 {
		t.Errorf("got %v after %d bytes", err, taken)
	}
}

func TestWriteSendsNothingOverTheLimit(t *testing.T) {
	var sent bytes.Buffer
	if err := Write(&sent, Request{Reason: strings.Repeat("x", 100)}, 100); !errors.Is(err, ErrTooLarge) || sent.Len() > 0 {
		t.Errorf("got %v, and %d bytes were sent", err, sent.Len())
	}
}

func TestArgumentsArriveExactly(t *testing.T) {
	const args = `{"id":9007199254740993,"text":"<a>\n"}`
	var sent bytes.Buffer
	var got Request
	err := Write(&sent, Request{Action: json.RawMessage(strings.Replace(args, ",", ",\n", 1))}, MaxRequestBytes)
	if err := errors.Join(err, NewReader(&sent).Read(&got, MaxRequestBytes)); err != nil || string(got.Action) != args {
		t.Errorf("got %s, %v", got.Action, err)
	}
}

func TestGreetRefusesAVersionThatWasNotOffered(t *testing.T) {
	for answer, want := range map[string]string{
		`{"version":2}`: "version 2",
		`{"error":{"reason":"unattributed","message":"who are you"}}`: "who are you",
	} {
		_, err := Greet(io.Discard, NewReader(strings.NewReader(answer+"\n")), Hello{Role: RoleAgent})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", answer, err, want)
		}
	}
}

func TestToolsFileIsReplacedOnlyWhenItChanges(t *testing.T) {
	h := home.Home(t.TempDir())
	write := func(name string) os.FileInfo {
		tools := []Tool{{Name: name, InputSchema: json.RawMessage(`{"type":"object"}`), ReadOnly: true}}
		writeErr := WriteTools(h, tools)
		got, readErr := ReadTools(h)
		info, statErr := os.Stat(ToolsPath(h))
		if err := errors.Join(writeErr, readErr, statErr); err != nil || !reflect.DeepEqual(got, tools) {
			t.Fatalf("got %+v, %v", got, err)
		}
		return info
	}
	if first := write("a"); !os.SameFile(first, write("a")) || os.SameFile(first, write("b")) {
		t.Error("the file's identity does not follow its content")
	}
	if err := os.WriteFile(ToolsPath(h), []byte(`{"version":2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadTools(h); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a newer file: %v", err)
	}
}

// FuzzRead checks that any bytes are either refused for a known cause, or are
// messages that mean the same when they are sent again.
func FuzzRead(f *testing.F) {
	f.Add(`{"versions":[1],"role":"agent","claimed":{"name":"a"}}` + "\n")
	f.Add(`{"session_id":"s","nonce":"n","sequence":1,"capability":"c","action":{"a":[1e400]}}` + "\n" + `{"cancel":true}` + "\n")
	f.Add(`{"op":"change","key":"k","only":[],"change":{"contents":{"credentials":{"a":{"secret":"s"}}},"base":"AA=="}}` + "\n")
	f.Add(`{"response":{"state":"completed","result":{"status":200,"body":"\ud800"}}}` + "\n{")
	f.Add(`{"snapshot":{"cards":[{"verified":{"shim":{}},"raised":"2026-01-01T00:00:00Z"}]}}` + "\n")
	f.Fuzz(func(t *testing.T, input string) {
		readAll[Hello](t, input)
		readAll[Welcome](t, input)
		readAll[Request](t, input)
		readAll[Notice](t, input)
		readAll[Command](t, input)
		readAll[Reply](t, input)
	})
}

func readAll[Message any](t *testing.T, input string) {
	for r, lines := NewReader(strings.NewReader(input)), strings.Count(input, "\n"); ; lines-- {
		var first, second Message
		switch err := r.Read(&first, 1024); {
		case errors.Is(err, io.EOF) && lines == 0, errors.Is(err, io.ErrUnexpectedEOF) && lines == 0:
			return
		case errors.Is(err, ErrMalformed), errors.Is(err, ErrTooLarge):
			return
		case err != nil || lines == 0:
			t.Fatalf("with %d lines left: %v", lines, err)
		}
		var once, twice bytes.Buffer
		if Write(&once, first, MaxMessageBytes) != nil {
			continue // Go reads some time zones that it does not write
		}
		err := NewReader(bytes.NewReader(once.Bytes())).Read(&second, MaxMessageBytes)
		if err := errors.Join(err, Write(&twice, second, MaxMessageBytes)); err != nil || once.String() != twice.String() {
			t.Fatalf("%s became %s: %v", &once, &twice, err)
		}
	}
}
