package console

import (
	"io"
	"strings"
	"time"
)

// Names of the keys that are no single printable character.
const (
	keyUp        = "up"
	keyDown      = "down"
	keyPageUp    = "page up"
	keyPageDown  = "page down"
	keyNext      = "next"
	keyPrevious  = "previous"
	keyEnter     = "enter"
	keyEscape    = "escape"
	keyInterrupt = "interrupt"
	keyRedraw    = "redraw"
	keyOther     = "other"

	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
)

var keyNames = map[string]string{
	"\x1b[A": keyUp, "\x1bOA": keyUp, "k": keyUp,
	"\x1b[B": keyDown, "\x1bOB": keyDown, "j": keyDown,
	"\x1b[C": keyNext, "\x1bOC": keyNext, "\t": keyNext,
	"\x1b[D": keyPrevious, "\x1bOD": keyPrevious, "\x1b[Z": keyPrevious,
	"\x1b[5~": keyPageUp, "\x1b[6~": keyPageDown,
	"\r": keyEnter, "\n": keyEnter, "\x1b": keyEscape,
	"\x03": keyInterrupt, "\x04": keyInterrupt, "\x0c": keyRedraw,
}

// A keyPress has the time at which it was read, which may be well before it is
// handled.
type keyPress struct {
	name string
	at   time.Time
}

// A keyDecoder turns a terminal's bytes into keys. What was pasted is no key.
type keyDecoder struct{ pasting bool }

func (d *keyDecoder) decode(input string) (names []string) {
	for input != "" {
		sequence := input[:sequenceLength(input)]
		input = input[len(sequence):]
		if sequence == pasteStart || sequence == pasteEnd {
			d.pasting = sequence == pasteStart
		}
		name, named := keyNames[sequence]
		switch {
		case d.pasting && name != keyInterrupt:
			name = keyOther
		case !named && len(sequence) == 1:
			name = sequence
		case !named:
			name = keyOther
		}
		names = append(names, name)
	}
	return names
}

// sequenceLength keeps an escape sequence together, since its last byte is
// often a letter.
func sequenceLength(input string) int {
	switch {
	case input[0] != '\x1b' || len(input) == 1:
		return 1
	case input[1] == '[' || input[1] == 'O':
		if final := strings.IndexFunc(input[2:], func(r rune) bool { return r >= '@' }); final >= 0 {
			return final + 3
		}
		return len(input)
	}
	return 2
}

// readKeys sends keys until the terminal closes. It never waits for the
// receiver: a key that is read late would seem to have been pressed late.
func readKeys(terminal io.Reader, keys chan<- keyPress) {
	defer close(keys)
	var decoder keyDecoder
	buffer := make([]byte, 4096)
	for {
		n, err := terminal.Read(buffer)
		at := time.Now()
		for _, name := range decoder.decode(string(buffer[:n])) {
			select {
			case keys <- keyPress{name, at}:
			default:
			}
		}
		if err != nil {
			return
		}
	}
}
