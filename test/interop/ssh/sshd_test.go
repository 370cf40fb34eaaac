//go:build unix

// Package ssh runs the SSH tools against OpenSSH's server.
package ssh

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/test/rig"
)

// An sshd lets the current user log in on loopback, with a home of its own.
type sshd struct {
	t                  *testing.T
	dir, address, user string
	stop               func()
}

var keyTypes = []string{"ed25519", "ecdsa", "rsa"}

func startSSHD(t *testing.T, authorizedKey string) *sshd {
	current, err := user.Current()
	must.OK(t, err)
	if os.Geteuid() == 0 {
		// Under root, sshd needs the empty folder that its service unit would make.
		must.OK(t, os.MkdirAll("/run/sshd", 0o755))
	}
	s := &sshd{t: t, dir: t.TempDir(), address: rig.FreeAddress(t), user: current.Username}
	config := fmt.Sprintf(`ListenAddress %s
AuthorizedKeysFile %[2]s/authorized_keys
SetEnv HOME=%[2]s
PidFile none
StrictModes no
UsePAM no
PermitUserRC no
PasswordAuthentication no
KbdInteractiveAuthentication no
LogLevel DEBUG1
`, s.address, s.dir)
	for _, keyType := range keyTypes {
		s.newHostKey(keyType)
		config += "HostKey " + s.path(keyType) + "\n"
	}
	must.OK(t, os.WriteFile(s.path("config"), []byte(config), 0o600))
	s.authorize(authorizedKey)
	s.start()
	return s
}

func (s *sshd) path(name string) string { return filepath.Join(s.dir, name) }

func (s *sshd) read(name string) string {
	data, err := os.ReadFile(s.path(name))
	must.OK(s.t, err)
	return strings.TrimSpace(string(data))
}

func (s *sshd) authorize(line string) {
	must.OK(s.t, os.WriteFile(s.path("authorized_keys"), []byte(line), 0o600))
}

func (s *sshd) newHostKey(keyType string) {
	must.OK(s.t, os.RemoveAll(s.path(keyType)))
	testbin.Expect(s.t, 0, must.Get(rig.System("openssh-client", "ssh-keygen")), "-q", "-N", "", "-t", keyType, "-f", s.path(keyType))
}

func (s *sshd) start() {
	must.OK(s.t, os.WriteFile(s.path("log"), nil, 0o600))
	program := must.Get(rig.System("openssh-server", "sshd"))
	s.stop = rig.Start(s.t, exec.Command(program, "-D", "-f", s.path("config"), "-E", s.path("log")),
		func(string) bool { return strings.Contains(s.read("log"), "Server listening") })
}

// catalog offers the server once for each type of key, under that type's name.
func (s *sshd) catalog() string {
	text := `
[commands.print]
argv = ["printf", '%s\0', "{a}", "--b={b}"]
args = { a = { type = "string" }, b = { type = "string" } }
read_only = true

[commands.flood]
argv = ["sh", "-c", "yes | head -c 3000000; echo late >&2; exit 7"]
max_result_bytes = 100

[commands.slow]
argv = ["sh", "-c", "echo $$ > ~/pid; echo started; while test -e ~/pid; do sleep 1; done"]
timeout = "4s"
`
	for _, keyType := range keyTypes {
		text += fmt.Sprintf("[hosts.%s]\naddress = %q\nuser = %q\nhost_key = %q\ncredential = 'key'\ncommands = ['print', 'flood', 'slow']\ndiagnose = %v\n",
			keyType, s.address, s.user, s.read(keyType+".pub"), keyType == "ed25519")
	}
	return text
}
