//go:build unix

package term

import (
	"bufio"
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

func TestProgressOnlyOnTerminal(t *testing.T) {
	if update, _ := Progress(&bytes.Buffer{}, "verifying"); update != nil {
		t.Error("a buffer gets a bar")
	}
	screen, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer screen.Close()
	defer terminal.Close()
	update, finish := Progress(terminal, "verifying")
	update(1, 100)
	time.Sleep(progressDelay)
	update(50, 100)
	finish()
	shown, err := bufio.NewReader(screen).ReadString('K')
	if err != nil || !strings.Contains(shown, "verifying") || !strings.Contains(shown, "50%") {
		t.Errorf("got %q, %v", shown, err)
	}

	t.Setenv("TERM", "xterm")
	for noColor, want := range map[string]Painter{"": true, "1": false} {
		if t.Setenv("NO_COLOR", noColor); PainterFor(terminal) != want {
			t.Errorf("NO_COLOR=%q: colour is %v", noColor, !want)
		}
	}
}
