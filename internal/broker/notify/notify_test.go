package notify

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// fakeDesktop puts a notifier on PATH, and returns a function that waits until
// it has been given want, and then returns all that it was given.
func fakeDesktop(t *testing.T) func(want string) string {
	dir := t.TempDir()
	for _, name := range []string{"notify-send", "osascript"} {
		script := "#!/bin/sh\nfor last; do :; done\nprintf '%s\\n' \"$last\" >> \"${0%/*}/shown\"\n"
		if err := os.WriteFile(filepath.Join(dir, name), []byte(script), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	t.Setenv("PATH", dir)
	return func(want string) string {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
			if shown, _ := os.ReadFile(filepath.Join(dir, "shown")); strings.Contains(string(shown), want) {
				return string(shown)
			}
		}
		t.Fatalf("%q was never shown", want)
		return ""
	}
}

func TestAFloodShowsItsFirstAndLastCard(t *testing.T) {
	waitFor := fakeDesktop(t)
	var n Notifier
	for i := range 100 {
		n.Card("claude", fmt.Sprint("action_", i))
	}
	want := "claude asks for action_0. Decide in sp console.\nclaude asks for action_99. Decide in sp console.\n"
	if shown := waitFor("action_99"); shown != want {
		t.Errorf("shown:\n%s", shown)
	}
}

func TestAHostileNameStaysOneShortLine(t *testing.T) {
	waitFor := fakeDesktop(t)
	new(Notifier).Card("x\n\x1b[2J\u202e"+strings.Repeat("y", 5000), "deploy")
	if shown := waitFor("deploy"); len(shown) > 400 || strings.ContainsAny(strings.TrimSpace(shown), "\n\x1b\u202e") {
		t.Errorf("shown: %q", shown)
	}
}

func TestTextIsNeitherOptionNorMarkupNorScript(t *testing.T) {
	const text = `-u <a href="x">\074b" & do shell script "id`
	linux := command("linux", text)
	if want := []string{"--", title, `-u &lt;a href=&#34;x&#34;&gt;\\074b&#34; &amp; do shell script &#34;id`}; !slices.Equal(linux[len(linux)-3:], want) {
		t.Errorf("on Linux: %q", linux)
	}
	mac := command("darwin", text)
	if !slices.Equal(mac[len(mac)-3:], []string{"--", title, text}) || strings.Contains(strings.Join(mac[:len(mac)-1], " "), "shell") {
		t.Errorf("on macOS: %q", mac)
	}
}
