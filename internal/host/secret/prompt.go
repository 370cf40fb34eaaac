package secret

import (
	"errors"
	"io"
	"os"
	"runtime"

	"golang.org/x/term"
)

// ErrNoTerminal means that there is nobody to ask.
var ErrNoTerminal = errors.New("there is no terminal to ask on")

// Prompt asks for one line on the terminal, without echo. It works while stdin
// and stdout are redirected.
func Prompt(prompt string) ([]byte, error) {
	in, out, done, err := openTerminal()
	if err != nil {
		return nil, ErrNoTerminal
	}
	defer done()
	// In raw mode Ctrl-C is a key, so echo comes back however the prompt ends.
	before, err := term.MakeRaw(int(in.Fd()))
	if err != nil {
		return nil, ErrNoTerminal
	}
	line, err := term.NewTerminal(unbuffered{in, out}, "").ReadPassword(prompt)
	if errors.Is(err, io.EOF) {
		_, _ = io.WriteString(out, "\r\n")
		err = errors.New("cancelled")
	} else if errors.Is(err, term.ErrPasteIndicator) {
		err = nil
	}
	return []byte(line), errors.Join(err, term.Restore(int(in.Fd()), before))
}

func openTerminal() (in, out *os.File, done func(), err error) {
	input, output := "/dev/tty", "/dev/tty"
	if runtime.GOOS == "windows" {
		input, output = "CONIN$", "CONOUT$"
	}
	if in, err = os.OpenFile(input, os.O_RDWR, 0); err != nil {
		if term.IsTerminal(int(os.Stdin.Fd())) {
			return os.Stdin, os.Stderr, func() {}, nil
		}
		return nil, nil, nil, err
	}
	if out, err = os.OpenFile(output, os.O_WRONLY, 0); err != nil {
		return nil, nil, nil, errors.Join(err, in.Close())
	}
	return in, out, func() { in.Close(); out.Close() }, nil
}

// unbuffered reads a byte at a time, which leaves what was typed ahead for the
// next prompt.
type unbuffered struct {
	in io.Reader
	io.Writer
}

func (u unbuffered) Read(p []byte) (int, error) { return u.in.Read(p[:min(len(p), 1)]) }
