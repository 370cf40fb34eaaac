// Package notify announces approval cards on the desktop.
package notify

import (
	"context"
	"html"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"time"

	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

const (
	// quietTime keeps a flood of cards from becoming a flood of notifications.
	quietTime = 3 * time.Second
	timeout   = 10 * time.Second
	maxRunes  = 200
	title     = "Spoor: approval needed"
)

// A Notifier shows desktop notifications. Its zero value is ready for use.
type Notifier struct {
	mu      sync.Mutex
	running bool
	next    string
}

// Card announces that agent, an executable's name, asks for action. It returns
// at once, and does nothing where the system has no notifications. Of cards in
// quick succession, it announces the first and the last.
//
// Other users can see the text in the process list, so it holds no arguments.
func (n *Notifier) Card(agent, action string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.next = plain(agent) + " asks for " + plain(action) + ". Decide in sp console."
	if !n.running {
		n.running = true
		go n.drain(n.take())
	}
}

func (n *Notifier) take() (text string) {
	text, n.next = n.next, ""
	n.running = text != ""
	return text
}

func (n *Notifier) drain(text string) {
	for text != "" {
		show(text)
		time.Sleep(quietTime)
		n.mu.Lock()
		text = n.take()
		n.mu.Unlock()
	}
}

func plain(text string) string {
	if runes := []rune(text); len(runes) > maxRunes {
		text = string(runes[:maxRunes]) + "…"
	}
	return safetext.Line(text)
}

func show(text string) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	argv := command(runtime.GOOS, text)
	_ = exec.CommandContext(ctx, argv[0], argv[1:]...).Run() // the card is in the console either way
}

func command(system, text string) []string {
	if system == "darwin" {
		// The text is an argument of the script, and never part of it.
		return []string{
			"osascript", "-e", "on run argv", "-e", "display notification (item 2 of argv) with title (item 1 of argv)",
			"-e", "end run", "--", title, text,
		}
	}
	// notify-send expands backslash escapes in the body, and servers read it as markup.
	body := html.EscapeString(strings.ReplaceAll(text, `\`, `\\`))
	return []string{"notify-send", "--app-name=Spoor", "--icon=dialog-password", "--", title, body}
}
