package procid

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/procpuppet"
)

func hashOf(path string) string { return fmt.Sprintf("%x", sha256.Sum256(must.Get(os.ReadFile(path)))) }

func TestIdentifiesThePeerAndItsParent(t *testing.T) {
	t.Parallel()
	before := time.Now()
	process, conn := startAgent(t, "two words", "")
	agent := identify(t, conn)
	got, shim := agent.Verified, agent.Verified.Shim

	if got.PID != process.Process.Pid || got.UID != os.Geteuid() || got.User != must.Get(user.LookupId(fmt.Sprint(got.UID))).Username {
		t.Errorf("the agent is %+v, want process %d of this user", got, process.Process.Pid)
	}
	if !os.SameFile(must.Get(os.Stat(got.Executable)), must.Get(os.Stat(process.Path))) || got.SHA256 != hashOf(process.Path) {
		t.Errorf("the agent runs %s with hash %s, want %s", got.Executable, got.SHA256, process.Path)
	}
	if got.Started.Before(before.Add(-time.Second)) || got.Started.After(time.Now().Add(time.Second)) {
		t.Errorf("the agent started at %v, want just after %v", got.Started, before)
	}
	if got.Kind != "" || got.Package != "" {
		t.Errorf("a test binary has kind %q and package %q", got.Kind, got.Package)
	}
	if actor := conn.Actor(); shim.PID == got.PID || shim.PID != actor.PID || shim.Executable != actor.Executable || shim.SHA256 != got.SHA256 || actor.User != got.User {
		t.Errorf("the shim is %+v, and the actor %+v", shim, actor)
	}
	if !slices.Equal(agent.Command, process.Args) {
		t.Errorf("the command is %q, want %q", agent.Command, process.Args)
	}
	must.OK(t, agent.Check())
}

func TestAWrapperIsShownAsItself(t *testing.T) {
	t.Parallel()
	listener := listen(t)
	peer := procpuppet.Command("peer", listener.Addr().String())
	shell := procpuppet.Start(t, exec.Command("sh", append([]string{"-c", `"$@"; true`, "claude"}, peer.Args...)...))
	got := identify(t, accept(t, listener)).Verified
	if got.PID != shell.Process.Pid || got.Kind != Shell {
		t.Errorf("the agent is %+v, want the shell %d and not its parent %d", got, shell.Process.Pid, os.Getpid())
	}
}

func TestARunEnds(t *testing.T) {
	t.Parallel()
	for order, want := range map[string]error{"exit": ErrExited, "exec itself": ErrExeced, "exec cat": ErrExeced} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			process, conn := startAgent(t)
			agent := identify(t, conn)
			process.Tell(order) // the peer lives on, and the agent is not reaped
			if err := waitForEnd(agent); !errors.Is(err, want) {
				t.Errorf("Wait returned %v, want %v", err, want)
			}
			process.Kill()
			if err := agent.Check(); !errors.Is(err, ErrExited) {
				t.Errorf("after a kill, Check returned %v", err)
			}
		})
	}
}

func TestWaitEndsWithItsContextAndCheckWithClose(t *testing.T) {
	t.Parallel()
	_, conn := startAgent(t)
	agent := identify(t, conn)
	ctx, cancel := context.WithTimeout(context.Background(), 2*watchInterval)
	defer cancel()
	if err := agent.Wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("Wait on a live agent returned %v", err)
	}
	if agent.Close(); agent.Check() == nil {
		t.Error("a closed agent passes its check")
	}
}

func TestAConnectionHandedToAnotherProcessIsNoticed(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"hand over", "hand over and exit"} {
		_, conn := startAgent(t)
		fmt.Fprintln(conn, order)
		if text, err := receive(conn); text != "" || !errors.Is(err, ErrHandedOver) {
			t.Errorf("%s: read %q, %v", order, text, err)
		}
	}
}

func TestAPeerThatBecomesAnotherProgramIsNoticed(t *testing.T) {
	t.Parallel()
	_, conn := startAgent(t)
	agent := identify(t, conn)
	fmt.Fprintln(conn, "exec")
	if err := waitForEnd(agent); !errors.Is(err, ErrHandedOver) {
		t.Errorf("Wait returned %v", err)
	}
}

func TestALongCommandIsMarkedAsCut(t *testing.T) {
	t.Parallel()
	_, conn := startAgent(t, strings.Repeat("é", 50_000))
	command := identify(t, conn).Command
	if text := strings.Join(command, " "); len(text) > maxCommandBytes+100 || !strings.HasSuffix(text, "left out]") {
		t.Errorf("the command has %d bytes and ends in %q", len(text), command[len(command)-1])
	}
}

func TestACommandOverwrittenByATitleHasNoPadding(t *testing.T) {
	if got := splitCommand([]byte("claude\x00\x00\x00\x00\x00")); !slices.Equal(got, []string{"claude"}) {
		t.Errorf("the command is %q", got)
	}
}

func TestKinds(t *testing.T) {
	for executable, want := range map[string]string{
		"/usr/bin/dash":                       Shell,
		"/usr/bin/bash (deleted)":             Shell,
		"/usr/bin/python3.13":                 Interpreter,
		"/home/me/.nvm/v22/bin/node":          Interpreter,
		"/x/Python.app/Contents/MacOS/Python": Interpreter,
		"/usr/lib/ld-linux-x86-64.so.2":       Launcher,
		"/home/me/.local/bin/uvx":             Launcher,
		"/usr/lib/systemd/systemd":            Launcher,
		"/usr/local/bin/codex":                "",
		"/opt/node/bin/nodemon":               "",
		"/home/me/claude/versions/2.1.0":      "",
	} {
		if got := kindOf(executable); got != want {
			t.Errorf("%s has kind %q, want %q", executable, got, want)
		}
	}
}

func BenchmarkCheck(b *testing.B) {
	run := must.Get(must.Get(pin(os.Getpid())).currentRun())
	for b.Loop() {
		if err := run.check(); err != nil {
			b.Fatal(err)
		}
	}
}
