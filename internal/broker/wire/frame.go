// Package wire defines what the broker and its clients say to each other.
//
// A message is one JSON object on one line. A client opens with a [Hello] and
// the broker answers with a [Welcome]. After that a shim sends [Request]s and
// reads [Notice]s, and a control client sends one [Command] and reads [Reply]s.
package wire

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

// Limits on the length of one message, without its newline.
const (
	MaxHelloBytes = 16 << 10
	// MaxRequestBytes applies to commands too.
	MaxRequestBytes = 512 << 10
	// MaxMessageBytes applies to a [Change], and to all that the broker sends.
	MaxMessageBytes = 32 << 20
)

var (
	// ErrTooLarge means that a message is over its limit.
	ErrTooLarge = errors.New("the message is too large")
	// ErrMalformed means that a line is not the message that was due.
	ErrMalformed = errors.New("the message is malformed")
)

// A Reader reads messages. After an error it is of no further use.
type Reader struct{ r *bufio.Reader }

// NewReader returns a Reader that may read ahead in r.
func NewReader(r io.Reader) *Reader { return &Reader{bufio.NewReader(r)} }

// Read decodes the next message into v, and reads little more than limit bytes
// of a longer one. It returns io.EOF only between messages.
func (r *Reader) Read(v any, limit int) error {
	line, err := r.line(limit)
	if err != nil {
		return err
	}
	if !bytes.HasPrefix(line, []byte("{")) || !utf8.Valid(line) {
		return fmt.Errorf("%w: it is not a JSON object in UTF-8", ErrMalformed)
	}
	// The decoder's own error may quote the message, which may hold a secret.
	if json.Unmarshal(line, v) != nil {
		return fmt.Errorf("%w: it is not valid JSON, or a field has the wrong type", ErrMalformed)
	}
	return nil
}

func (r *Reader) line(limit int) ([]byte, error) {
	var line []byte
	for {
		part, err := r.r.ReadSlice('\n')
		line = append(line, bytes.TrimSuffix(part, []byte("\n"))...)
		switch {
		case len(line) > limit:
			return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
		case errors.Is(err, io.EOF) && len(line) > 0:
			return nil, io.ErrUnexpectedEOF
		case !errors.Is(err, bufio.ErrBufferFull):
			return line, err
		}
	}
}

// Write sends v in one call to w. If v is over limit, it sends nothing and
// returns [ErrTooLarge].
func Write(w io.Writer, v any, limit int) error {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(v); err != nil {
		return err
	}
	if line.Len()-1 > limit {
		return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
	}
	_, err := w.Write(line.Bytes())
	return err
}
