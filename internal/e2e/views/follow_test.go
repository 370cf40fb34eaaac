//go:build unix

package views

import (
	"bufio"
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
)

type follower struct {
	t      *testing.T
	cmd    *exec.Cmd
	lines  *bufio.Scanner
	stderr bytes.Buffer
}

func follow(t *testing.T, j *script.Journal, args ...string) *follower {
	f := &follower{t: t, cmd: command(t, reading(j, append(args, "--follow")...)...)}
	f.cmd.Stderr, f.lines = &f.stderr, bufio.NewScanner(must.Get(f.cmd.StdoutPipe()))
	must.Get(0, f.cmd.Start())
	kill := func() { _ = f.cmd.Process.Kill() } // it has usually exited
	deadline := time.AfterFunc(2*time.Minute, kill)
	t.Cleanup(func() { deadline.Stop(); kill() })
	return f
}

// next checks the very next line.
func (f *follower) next(parts ...string) {
	f.t.Helper()
	if !f.lines.Scan() {
		f.t.Fatalf("the output ended before %q", parts)
	}
	expectText(f.t, f.lines.Text(), parts...)
}

func (f *follower) skipTo(part string) {
	f.t.Helper()
	for f.next(); !strings.Contains(f.lines.Text(), part); {
		f.next()
	}
}

func (f *follower) wait(code int) (rest string) {
	f.t.Helper()
	for f.lines.Scan() {
		rest += f.lines.Text() + "\n"
	}
	if err := f.cmd.Wait(); f.cmd.ProcessState.ExitCode() != code {
		f.t.Fatalf("%v, want exit %d\n%s%s", err, code, rest, &f.stderr)
	}
	return rest
}

func TestFollowAcrossRotationsAndARestart(t *testing.T) {
	t.Parallel()
	j, request := script.New(t, 4096), script.Request("status", "a")
	s := j.Connect("ses_a", "/a", "a")
	s.Intend("op_slow", request)
	s.Call("op_first", request)
	j.Seal()
	f := follow(t, j, "actions", "--json")
	f.next("op_first", `"proof":"proven"`)
	for round := range 3 {
		for i := range 20 {
			s.Call(fmt.Sprint("op_", round, "_", i), request)
		}
		must.Get(0, j.Recorder.Sync())
		for i := range 20 {
			f.next(fmt.Sprint(`"op_`, round, "_", i, `"`), `"proof":"proven"`)
		}
	}
	s.Complete("op_slow", "{}")
	j.Close()
	f.next("op_slow", `"state":"completed"`)

	j.Reopen()
	s = j.Connect("ses_b", "/b", "b")
	s.Intend("op_unfinished", request)
	s.Call("op_last", request)
	j.Seal()
	f.skipTo("op_last")
	must.Get(0, f.cmd.Process.Signal(os.Interrupt))
	expectText(t, f.wait(0), "op_unfinished", "indeterminate")
}

func TestFollowingOneSessionEndsWithIt(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	s := j.Connect("ses_a", "/a", "a")
	j.Seal()
	f := follow(t, j, "timeline", "ses_a")
	f.skipTo("claimed")
	j.Connect("ses_a2", "/b", "b").Call("op_other", script.Request("other", "a"))
	s.Call("op_own", script.Request("own", "a"))
	s.End("idle")
	j.Seal()
	f.next("proven", "completed own → 200")
	f.next("asked", "sent", "finished")
	f.next("approved for the session")
	f.next("ended idle")
	f.wait(0)
}

func TestFollowStopsWhenTheJournalShrinks(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	j.Close()
	old := j.Snapshot()
	j.Reopen()
	j.Connect("ses_a", "/a", "a").Call("op_erased", script.Request("status", "a"))
	j.Close()
	f := follow(t, j, "actions", "--json")
	f.next("op_erased")

	// The head goes back last, since that is what the follower watches.
	head := filepath.Join(j.Home.Journal(), chain.HeadPath)
	last := map[string][]byte{head: old[head]}
	delete(old, head)
	j.Restore(old)
	j.Restore(last)
	f.wait(1)
	expectText(t, f.stderr.String(), "chain: valid", "chain: broken", "rolled-back")
}
