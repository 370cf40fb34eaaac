//go:build unix

package manual_test

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// beforeReadme saves the page's catalog, aimed at a service on loopback.
func beforeReadme(r *reader) {
	service := harness.NewService(r.t)
	host := strings.TrimPrefix(service.URL, "https://")
	r.WriteFile("ca.pem", service.CA)
	r.WriteFile("token.txt", harness.Token)
	for _, block := range fenced.FindAllStringSubmatch(read(r.t, "README.md"), -1) {
		if block[1] == "toml" {
			r.WriteFile("catalog.toml", strings.ReplaceAll(block[2], "api.github.com", host)+"private_network = true\nca_file = 'ca.pem'\n")
		}
	}
	r.types("api.github.com", host+" --secret-file token.txt", "sp audit timeline", "sp audit timeline --identity identity.txt")
	r.attended = map[string]func(){
		"sp serve":   func() { r.Serve() },
		"sp console": func() { approveFirstCall(r, service) },
	}
}

// approveFirstCall presses the keys that the README names.
func approveFirstCall(r *reader, service *harness.Service) {
	keyboard := openConsole(r.t, r.World)
	// The console ignores a key that comes too soon after what it shows, or after another key.
	pressUntil := func(key, what string, done func() bool) {
		var pressed time.Time
		r.Eventually(what, func() bool {
			if time.Since(pressed) > 1500*time.Millisecond {
				_, err := io.WriteString(keyboard, key)
				must.OK(r.t, err)
				pressed = time.Now()
			}
			return done()
		})
	}
	pressUntil("u", "the vault to be unlocked", func() bool { return !r.Status().Locked })
	result := r.Agent().Begin("get_issue", harness.Args{"number": 7})
	r.Cards(1)
	pressUntil("a", "the call to reach the service", func() bool { return service.Requests() > 0 })
	if response := result(); response.State != "completed" || *response.Result.Status != 200 {
		r.t.Fatalf("the first call gave %+v", response)
	}
}

func openConsole(t *testing.T, w *harness.World) io.Writer {
	keyboard, tty, err := pty.Open()
	must.OK(t, err)
	t.Cleanup(func() { tty.Close(); keyboard.Close() })
	must.OK(t, pty.Setsize(tty, &pty.Winsize{Rows: 50, Cols: 80}))
	cmd := w.Command(w.SP, append([]string{"console"}, w.Secret...)...)
	cmd.Stdin, cmd.Stdout, cmd.SysProcAttr.Setctty = tty, tty, true
	cmd.Env = append(cmd.Env, "TERM=xterm")
	w.Start(cmd)
	go func() { _, _ = io.Copy(io.Discard, keyboard) }() // ends with the terminal
	return keyboard
}
