//go:build unix

package checkpoints_test

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

func (s *site) script(name, body string) {
	s.write(name, "#!/bin/sh\n"+body+"\n")
	must.OK(s, os.Chmod(s.path(name), 0o700))
}

func (s *site) await(pattern, text string) {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		if len(s.glob(pattern)) > 0 && strings.Contains(s.read(s.glob(pattern)[0]), text) {
			return
		} else if time.Now().After(deadline) {
			s.Fatalf("%s never had %q", pattern, text)
		}
	}
}

func TestChangesAreToldOnce(t *testing.T) {
	s, _ := watched(t)
	s.script("tell", `test ! -e down && { echo "$@"; cat; } >>told`)
	pass := func(code int, texts ...string) {
		t.Helper()
		cmd := s.command("monitor --trust kit.json --state state --on-change")
		cmd.Args = append(cmd.Args, "./tell $(touch${IFS}ran) ;")
		expect(t, testbin.Run(t, cmd), code, texts...)
	}
	pass(0)
	s.run(1, "export old")
	s.write("down", "")
	pass(1, "gets these rows again")
	s.remove("down", 1)
	pass(1)
	pass(1)
	told := s.read("told")
	if !strings.HasPrefix(told, "$(touch${IFS}ran) ;\n{") || strings.Count(told, "\n") != 2 || !strings.Contains(told, `"state":"alarm"`) {
		t.Errorf("the command got %q", told)
	}
	s.run(2, "monitor --on-change ./absent", "--on-change")
}

func TestTheMonitorKeepsRunning(t *testing.T) {
	s, _ := watched(t)
	cmd := s.command("monitor --trust kit.json --state state --every 50ms --metrics-file metrics -o fleet.html")
	must.OK(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	s.await("metrics", `state="ok"} 1`)
	s.run(3, "monitor --state state", "another monitor is using")

	// Beside a running export, no pass raises a false alarm, which would stay.
	for range 10 {
		s.grow("home", 30)
		s.run(0, "export --mirror")
	}
	s.run(1, "export old")
	s.await("metrics", `state="alarm"} 1`)
	s.await("fleet.html", `data-state="alarm"`)
	s.run(0, "acknowledge --trust kit.json "+strings.TrimPrefix(s.glob("store/*/alarms/*")[0], "store/"))
	s.await("metrics", `state="ok"} 1`)

	must.OK(t, cmd.Process.Signal(syscall.SIGTERM))
	must.OK(t, cmd.Wait())
	s.run(2, "monitor --every 1m", "needs --state")
}

func TestAKilledMonitorLeavesItsStateSound(t *testing.T) {
	s, _ := watched(t)
	for i := range 12 {
		s.grow("home", 10)
		s.run(0, "export --mirror")
		cmd := s.command("monitor --trust kit.json --state state --every 1ms --full")
		must.OK(t, cmd.Start())
		time.Sleep(time.Duration(5+3*i) * time.Millisecond)
		must.OK(t, cmd.Process.Kill())
		_ = cmd.Wait() // it was killed
		if row := s.watch("ok", "--state state"); row.Mirrored != row.Size {
			t.Errorf("%+v", row)
		}
	}
	s.copy("last-week", "store")
	s.watch("erased", "--state state")
}

func TestTheMonitorCanBeScheduled(t *testing.T) {
	s, _ := watched(t)
	line := s.run(0, "schedule --monitor --every 5m --trust kit.json --state state --max-age 3h -o fleet.html --print cron").Stdout
	job := exec.Command("sh", "-c", strings.TrimPrefix(line, "*/5 * * * * "))
	job.Dir = "/"
	expect(t, testbin.Run(t, job), 0)
	s.await("fleet.html", `data-state="ok"`)
	s.run(2, "schedule --monitor --every 5m --state state --mirror --print cron", "--mirror is for an export")
	s.run(2, "schedule --every 5m --state state --print cron", "needs --monitor")
	s.run(2, "schedule --monitor --every 5m --print cron", "needs --state")
}
