package httpaction

import (
	"bufio"
	"errors"
	"strings"
	"unicode"
)

// maxDepth is that of encoding/json.
const maxDepth = 10000

var errNotJSON = errors.New("the response is not JSON")

// A scanner reads JSON as it arrives. Unlike encoding/json it can pass over a
// value of any size without holding it. After an error it reads nothing more.
type scanner struct {
	in *bufio.Reader
	// window is what in has buffered, and at is how much of that was taken.
	// A call to in for each byte would cost several times as much.
	window []byte
	at     int
	err    error
}

func (s *scanner) fail(err error) {
	if s.err == nil && err != nil {
		s.err = err
		s.release()
	}
}

// release gives the rest of the window back to in.
func (s *scanner) release() {
	_, _ = s.in.Discard(s.at) // they are buffered
	s.window = nil
	s.at = 0
}

// look returns the next byte and leaves it. At the end, or after an error, that
// is 0, which no JSON holds.
func (s *scanner) look() byte {
	if s.at < len(s.window) {
		return s.window[s.at]
	}
	return s.refill()
}

func (s *scanner) refill() byte {
	s.release()
	if s.err != nil {
		return 0
	}
	if _, err := s.in.Peek(1); err != nil {
		return 0
	}
	s.window, _ = s.in.Peek(s.in.Buffered())
	return s.window[0]
}

// next is look, but takes the byte.
func (s *scanner) next() byte {
	c := s.look()
	if c != 0 {
		s.at++
	}
	return c
}

// peek is look, past any white space.
func (s *scanner) peek() byte {
	for {
		c := s.look()
		if c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c
		}
		s.at++
	}
}

// accept takes the next token if it is c.
func (s *scanner) accept(c byte) bool {
	if s.peek() != c {
		return false
	}
	s.at++
	return true
}

func (s *scanner) expect(c byte) {
	if !s.accept(c) {
		s.fail(errNotJSON)
	}
}

// atEnd passes over what may stand around a document, and reports whether that is all.
func (s *scanner) atEnd() bool {
	s.release()
	for {
		r, _, err := s.in.ReadRune()
		if err != nil {
			return true
		}
		if !unicode.IsSpace(r) {
			_ = s.in.UnreadRune() // a rune was just read
			return false
		}
	}
}

// more reports whether a list or an object has another member, and otherwise takes its end.
func (s *scanner) more(first bool, end byte) bool {
	if s.accept(end) {
		return false
	}
	if !first {
		s.expect(',')
	}
	return s.err == nil
}

// scalar appends a string, a number, true, false or null to dst. Of a string or
// a number it keeps enough to decode to room bytes, and no more.
func (s *scanner) scalar(dst []byte, room int) []byte {
	var word string
	switch s.peek() {
	case '"':
		return s.text(dst, room)
	case 't':
		word = "true"
	case 'f':
		word = "false"
	case 'n':
		word = "null"
	default:
		return s.number(dst, room)
	}
	for i := range len(word) {
		if s.next() != word[i] {
			s.fail(errNotJSON)
		}
	}
	return append(dst, word...)
}

func (s *scanner) text(dst []byte, room int) []byte {
	s.expect('"')
	dst = append(dst, '"')
	for ; ; room-- {
		var spelling [len(`\u0000`)]byte
		unit := append(spelling[:0], s.next())
		switch c := unit[0]; {
		case c == '"':
			return append(dst, c)
		case c < ' ':
			s.fail(errNotJSON)
			return dst
		case c == '\\':
			unit = s.escape(unit)
		}
		if room > 0 {
			dst = append(dst, unit...)
		}
	}
}

// escape appends what follows a backslash.
func (s *scanner) escape(dst []byte) []byte {
	letter := s.oneOf(`"\/bfnrtu`)
	dst = append(dst, letter)
	for i := 0; letter == 'u' && i < 4; i++ {
		dst = append(dst, s.oneOf("0123456789abcdefABCDEF"))
	}
	return dst
}

func (s *scanner) oneOf(allowed string) byte {
	c := s.next()
	if strings.IndexByte(allowed, c) < 0 {
		s.fail(errNotJSON)
	}
	return c
}

// number makes a string of one that it may have cut, which is then no number.
func (s *scanner) number(dst []byte, room int) []byte {
	start := len(dst)
	take := func(low, high byte) bool {
		c := s.look()
		if c < low || c > high {
			return false
		}
		s.at++
		if len(dst)-start < room {
			dst = append(dst, c)
		}
		return true
	}
	digits := func() {
		count := 0
		for take('0', '9') {
			count++
		}
		if count == 0 {
			s.fail(errNotJSON)
		}
	}
	take('-', '-')
	if !take('0', '0') {
		digits()
	}
	if take('.', '.') {
		digits()
	}
	if take('e', 'e') || take('E', 'E') {
		_ = take('+', '+') || take('-', '-')
		digits()
	}
	if room > 0 && len(dst)-start == room {
		return append(dst[:start], `"`+string(dst[start:])+`"`...)
	}
	return dst
}

// skip passes over a value that lies at this depth. It does not recurse, so
// that nesting costs a byte a level and not a stack frame.
func (s *scanner) skip(depth int) {
	var ends []byte
	var scratch [8]byte
	for s.err == nil {
		first := true
		switch {
		case s.accept('['):
			ends = append(ends, ']')
		case s.accept('{'):
			ends = append(ends, '}')
		default:
			s.scalar(scratch[:0], 0)
			first = false
		}
		if depth+len(ends) > maxDepth {
			s.fail(errNotJSON)
		}
		for len(ends) > 0 && !s.more(first, ends[len(ends)-1]) {
			ends = ends[:len(ends)-1]
			first = false
		}
		if len(ends) == 0 {
			return
		}
		if ends[len(ends)-1] == '}' {
			s.text(scratch[:0], 0)
			s.expect(':')
		}
	}
}
