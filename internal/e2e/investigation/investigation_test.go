//go:build unix

// Package investigation runs docs/investigation.md against a real broker's journal.
package investigation

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/creack/pty"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/doctest"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

const kitPassphrase = "the kit's own passphrase"

// onTerminal runs a script for a reader who types the kit's passphrase when asked.
func onTerminal(t *testing.T, w *harness.World, script string) testbin.Output {
	keyboard, terminal, err := pty.Open()
	must.OK(t, err)
	defer keyboard.Close()
	defer terminal.Close()
	go func() {
		if _, err := bufio.NewReader(keyboard).ReadString(':'); err == nil {
			fmt.Fprintln(keyboard, kitPassphrase)
		}
	}()
	cmd := w.Command("/bin/sh", "-c", script)
	cmd.Stdin, cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = terminal, true, true
	cmd.Env = append(cmd.Env, "TZ=UTC")
	return testbin.Run(t, cmd)
}

// hideASession has a session deploy, and then hides it by putting an older
// copy of the home back. It returns the session, and the reply that it got.
func hideASession(t *testing.T, w *harness.World) (session, bodyRef string) {
	export := func() { w.Must("audit", "export", "--store", filepath.Join(w.Dir, "store"), "--mirror") }
	shell := func(script string) {
		if out := testbin.Run(t, w.Command("/bin/sh", "-ec", script)); out.Code != 0 {
			t.Fatal(out.Stderr)
		}
	}
	broker := w.Serve()
	w.Unlock()
	agent := w.ApprovedAgent()
	agent.CloseInput()
	w.Await(agent.SessionID, event.SessionEnd)
	broker.Stop()
	export()
	shell(`cp -Rp "$SPOOR_HOME" older`)

	broker = w.Serve()
	w.Unlock()
	agent = w.ApprovedAgent("--only", "status,deploy")
	agent.Call("restart", harness.Args{"service": "billing"})
	deployed := agent.Begin("deploy", harness.Args{"service": "billing"})
	w.Approve()
	deployed()
	agent.CloseInput()
	w.Await(agent.SessionID, event.SessionEnd)
	broker.Stop()
	export()

	outcomes := w.Events().In(agent.SessionID).Of(event.Outcome)
	shell(`rm -r "$SPOOR_HOME"; mv older "$SPOOR_HOME"`)
	return agent.SessionID, fmt.Sprint("activity:", outcomes[len(outcomes)-1].Sequence)
}

func TestTheInvestigationOnThePage(t *testing.T) {
	w := harness.New(t)
	w.Install("cmd/sp-audit", "sp-audit")
	w.MustWithSecret("kit", "-o", filepath.Join(w.Dir, "kit"), "--kit-passphrase-file", w.WriteFile("kit-passphrase", kitPassphrase))
	session, bodyRef := hideASession(t, w)
	vendor, err := age.GenerateX25519Identity()
	must.OK(t, err)
	w.WriteFile("vendor.key", vendor.String()+"\n")
	w.WriteFile("vendor.pub", vendor.Recipient().String()+"\n")

	shell := doctest.Shell{
		Start:   func(script string) testbin.Output { return onTerminal(t, w, script) },
		Replace: []string{"ses_k3v7", session[:8], "activity:51", bodyRef},
	}
	writeFleet(t, w)
	var printed, all string
	if job := w.Run("audit", "export", "--store", filepath.Join(w.Dir, "store"), "--mirror"); job.Code != 1 {
		t.Fatalf("the job did not fail: %+v", job)
	}
	must.OK(t, os.RemoveAll(w.Home))
	must.OK(t, os.Remove(w.Identity))
	for _, block := range doctest.Read(t, "docs/investigation.md") {
		output := shell.Run(t, block)
		all += output
		if strings.Contains(output, "rests on its checkpoint") {
			printed = output // of the bundle
		}
	}
	if want := ", in " + w.Dir + ","; !strings.Contains(all, want) {
		t.Errorf("the agent's directory is not shown as %q:\n%s", want, all)
	}
	// The page's own check lets digits differ.
	answer := `(?s)(build-\d\d.example +valid +\d+ +checked +ruled out through \d+\n){30}.*summary: +1 operation.*` +
		`\nbuild-17.example +\d+ +covered +2026-03-03 09:17:07 .*variables\[40\].value: ` + regexp.QuoteMeta(leakedToken)
	if !regexp.MustCompile(answer).MatchString(all) {
		t.Errorf("the leak was not traced:\n%s", all)
	}
	if !strings.Contains(printed, session) {
		t.Errorf("the recipient did not see the erased session:\n%s", printed)
	}
	if _, err := os.Stat(w.Home); err == nil {
		t.Error("the investigation made a home")
	}
}
