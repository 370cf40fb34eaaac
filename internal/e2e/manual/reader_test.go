//go:build unix

package manual_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/doctest"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// origin is the log's name in the manual's examples.
const origin = "example.com/laptop"

// A reader types a page's commands, as a user with a folder of their own.
type reader struct {
	*harness.World
	t *testing.T
	// typed and shown hold pairs of an example and its value in this run, for
	// commands and for their output. The first that matches counts.
	typed, shown []string
	// attended holds the commands that do not end by themselves, and how to run each.
	attended map[string]func()
	store    string
}

func newReader(t *testing.T) *reader {
	r := &reader{World: harness.Bare(t), t: t}
	r.store = filepath.Join(r.Dir, "backup")
	r.WriteFile("kit.passphrase", "the kit's own passphrase\n")
	r.typed = []string{
		"/mnt/backup/spoor", r.store,
		"sp kit", "sp kit --identity identity.txt --kit-passphrase-file kit.passphrase",
		"kit/audit-identity.age", "kit/audit-identity.age --passphrase-file kit.passphrase",
	}
	for _, command := range []string{"init", "credential add", "credential rotate", "credential remove", "catalog apply", "recover", "audit bundle"} {
		r.typed = append(r.typed, "sp "+command, "sp "+command+" --identity identity.txt")
	}
	r.shown = []string{"/mnt/backup/spoor", r.store, "/home/me/.local/state/spoor", r.Home, "/usr/local/bin/sp", r.SP}

	succeed, err := exec.LookPath("true")
	must.OK(t, err)
	for _, program := range []string{"systemctl", "loginctl", "launchctl", "crontab", "notify-send", "osascript"} {
		must.OK(t, os.Symlink(succeed, filepath.Join(r.Dir, "bin", program)))
	}
	// Whatever is not for loopback goes to the proxy, and no further.
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		t.Errorf("a command tried to reach %s", request.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	r.Env = []string{"HTTPS_PROXY=" + proxy.URL, "HTTP_PROXY=" + proxy.URL, "AWS_ENDPOINT_URL=" + storetest.NewServer(t).URL}
	return r
}

func (r *reader) types(pairs ...string) { r.typed = append(pairs, r.typed...) }
func (r *reader) sees(pairs ...string)  { r.shown = append(pairs, r.shown...) }

// sh runs a step that the page takes for granted.
func (r *reader) sh(script string) string {
	r.t.Helper()
	out := r.start(strings.NewReplacer(r.typed...).Replace(script))
	if out.Code != 0 {
		r.t.Fatalf("%s\nexited %d\n%s%s", script, out.Code, out.Stdout, out.Stderr)
	}
	return strings.TrimSpace(out.Stdout)
}

func (r *reader) start(script string) testbin.Output {
	return testbin.Run(r.t, r.Command("/bin/sh", "-c", script))
}

// hasHome makes a home, and keeps its trust file where the pages look for it.
func (r *reader) hasHome() {
	r.Init("--origin", origin)
	r.Install("cmd/sp-audit", "sp-audit")
	r.sh(`mkdir kit && cp "$SPOOR_HOME/trust.json" kit && cp kit/trust.json .`)
}

// hasSession lets an agent make one call, and returns its session.
func (r *reader) hasSession() string {
	r.hasHome()
	r.Provision()
	broker := r.Serve()
	r.Unlock()
	session := r.ApprovedAgent().SessionID
	broker.Stop()
	return session
}

var absolutePath = regexp.MustCompile(`(?:^|[\s='"<>]|file://)(/[^\s'"]*)`)

// follow runs the blocks of a page.
func (r *reader) follow(blocks []doctest.Block) {
	shell := doctest.Shell{Start: r.start, Replace: r.typed}
	for _, block := range blocks {
		block.Commands = slices.DeleteFunc(block.Commands, func(c doctest.Command) bool {
			attend := r.attended[c.Text]
			if attend != nil {
				attend()
			}
			return attend != nil
		})
		for _, c := range block.Commands {
			for _, match := range absolutePath.FindAllStringSubmatch(strings.NewReplacer(r.typed...).Replace(c.Text), -1) {
				if !strings.HasPrefix(match[1], r.Dir+"/") && match[1] != os.DevNull {
					r.t.Fatalf("line %d: %s is outside the test's folder; give it a stand-in", c.Line, match[1])
				}
			}
		}
		for i, line := range block.Output {
			block.Output[i] = strings.NewReplacer(r.shown...).Replace(line)
		}
		shell.Run(r.t, block)
	}
}
