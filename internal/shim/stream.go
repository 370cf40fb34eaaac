package shim

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

const (
	// maxLineBytes is well above the largest call that the broker takes, so that
	// such a call still gets a result with its id.
	maxLineBytes = 8 << 20
	// drainTime is how long answers may take once the input has ended.
	drainTime = 2 * time.Second
)

// A stream stands between stdio and the SDK, which would stop for good at the
// first bad line, and drop the answers that are due when the input ends.
type stream struct {
	in     *bufio.Reader
	unread []byte
	onEnd  func()
	ended  atomic.Bool

	calls ledger

	writing sync.Mutex
	out     io.Writer
}

func newStream(in io.Reader, out io.Writer, onEnd func()) *stream {
	return &stream{in: bufio.NewReaderSize(in, 64<<10), out: out, calls: ledger{open: map[jsonrpc.ID]*openCall{}}, onEnd: onEnd}
}

// Read yields only lines that the SDK can decode, and answers the others.
func (s *stream) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		line, tooLong, err := s.readLine()
		line = bytes.TrimSpace(bytes.TrimPrefix(line, []byte("\xef\xbb\xbf")))
		switch {
		case tooLong:
			err = s.refuse(jsonrpc.CodeInvalidRequest, fmt.Sprintf("the message is longer than %d bytes", maxLineBytes))
		case len(line) > 0:
			err = s.admit(line)
		}
		if err != nil {
			s.end(err)
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) readLine() (line []byte, tooLong bool, err error) {
	for {
		part, err := s.in.ReadSlice('\n')
		if tooLong = tooLong || len(line)+len(part) > maxLineBytes; !tooLong {
			line = append(line, part...)
		}
		if !errors.Is(err, bufio.ErrBufferFull) {
			return line, tooLong, err
		}
	}
}

func (s *stream) admit(line []byte) error {
	if !json.Valid(line) {
		return s.refuse(jsonrpc.CodeParseError, "the line is not JSON")
	}
	messages, isBatch := []json.RawMessage{line}, line[0] == '['
	if isBatch {
		if messages = nil; json.Unmarshal(line, &messages) != nil || len(messages) == 0 {
			return s.refuse(jsonrpc.CodeInvalidRequest, "the batch is empty")
		}
	}
	var requests []*jsonrpc.Request
	var lines []byte
	for _, raw := range messages {
		message, err := jsonrpc.DecodeMessage(raw)
		if err != nil {
			return s.refuse(jsonrpc.CodeInvalidRequest, "the line is not a JSON-RPC 2.0 message")
		}
		if request, ok := message.(*jsonrpc.Request); ok {
			requests = append(requests, request)
		}
		lines = append(append(lines, raw...), '\n')
	}
	if !s.calls.enter(requests, isBatch) {
		return s.refuse(jsonrpc.CodeInvalidRequest, "an unanswered request has the same id")
	}
	s.unread = lines
	return nil
}

func (s *stream) refuse(code int, message string) error {
	_, err := fmt.Fprintf(s, `{"jsonrpc":"2.0","id":null,"error":{"code":%d,"message":%q}}`+"\n", code, message)
	return err
}

func (s *stream) end(err error) {
	s.ended.Store(errors.Is(err, io.EOF))
	s.onEnd()
	for deadline := time.Now().Add(drainTime); s.calls.due() && time.Now().Before(deadline); {
		time.Sleep(2 * time.Millisecond)
	}
}

// Write takes one whole message.
func (s *stream) Write(message []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if line := s.calls.settle(message); line != nil {
		if _, err := s.out.Write(line); err != nil {
			return 0, err
		}
	}
	return len(message), nil
}

// Close leaves stdio open for the process to close.
func (s *stream) Close() error { return nil }
