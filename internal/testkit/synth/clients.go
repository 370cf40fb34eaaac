package synth

import (
	"crypto/sha256"
	"fmt"
	"time"

	"github.com/spoor-audit/spoor/internal/event"
)

const (
	ownerUID  = 1000
	ownerName = "dev"
	spPath    = "/usr/local/bin/sp"
)

// clients are the programs that start sessions.
var clients = []struct {
	executable, kind, pkg string
	claims                event.Claims
}{
	{"/usr/bin/node", "interpreter", "nodejs", event.Claims{
		Name: "coding-agent", Version: "2.4.1",
		Command: []string{"node", "/usr/local/lib/node_modules/coding-agent/cli.js"},
	}},
	{"/usr/share/editor/editor", "", "editor", event.Claims{
		Name: "editor", Version: "1.108.0",
		Command: []string{"/usr/share/editor/editor", "--type=utility"},
	}},
	{"/usr/bin/python3.13", "interpreter", "python3.13-minimal", event.Claims{
		Name: "release-bot", Version: "0.9.2", Reason: "nightly release checks",
		Command: []string{"python3", "-m", "releasebot", "--nightly"},
	}},
	{"/opt/oncall/bin/oncall-assistant", "", "", event.Claims{
		Name: "oncall-assistant", Version: "3.1.0", Reason: "looking into an alert",
		Command: []string{"oncall-assistant", "triage"},
	}},
}

func (s *story) pid() int { return 2000 + s.rand.IntN(400_000) }

func (s *story) process(executable string, age time.Duration) *event.Process {
	return &event.Process{
		PID: s.pid(), UID: ownerUID, User: ownerName, Executable: executable,
		SHA256:  fmt.Sprintf("%x", sha256.Sum256([]byte(executable))),
		Started: s.clock(s.now).Add(-age).UTC().Truncate(10 * time.Millisecond),
	}
}

func (s *story) client() (*event.Process, *event.Claims) {
	c := pick(s, clients)
	shimAge := s.around(100 * time.Millisecond)
	verified := s.process(c.executable, shimAge+s.around(3*time.Second))
	verified.Kind, verified.Package, verified.Shim = c.kind, c.pkg, s.process(spPath, shimAge)
	return verified, &c.claims
}
