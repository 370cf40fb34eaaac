// Package witness_test runs export against litewitness, a real C2SP witness.
package witness_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
	"github.com/spoor-audit/spoor/test/rig"
)

const torchwood = "filippo.io/torchwood/cmd/%s@v0.9.0"

type litewitness struct {
	t          *testing.T
	db, policy string
	stop       func()
	start      func()
}

// startAgent runs an ssh-agent of the test's own, with a new key in it.
func startAgent(t *testing.T) (socket, fingerprint string) {
	program := func(name string) string { return must.Get(rig.System("openssh-client", name)) }
	dir, err := os.MkdirTemp("", "agent") // a socket's path must be short
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(dir) })
	socket, key := filepath.Join(dir, "socket"), filepath.Join(dir, "key")
	rig.Start(t, exec.Command(program("ssh-agent"), "-D", "-a", socket), func(output string) bool { return strings.Contains(output, "Agent pid") })
	testbin.Expect(t, 0, program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key)
	add := exec.Command(program("ssh-add"), key)
	add.Env = []string{"SSH_AUTH_SOCK=" + socket}
	if out := testbin.Run(t, add); out.Code != 0 {
		t.Fatal(out.Stderr)
	}
	return socket, strings.Fields(testbin.Expect(t, 0, program("ssh-keygen"), "-l", "-f", key).Stdout)[1]
}

func startWitness(t *testing.T) *litewitness {
	program := must.Get(rig.Go(fmt.Sprintf(torchwood, "litewitness")))
	socket, fingerprint := startAgent(t)
	dir, address := t.TempDir(), rig.FreeAddress(t)
	w := &litewitness{t: t, db: filepath.Join(dir, "witness.db"), policy: filepath.Join(dir, "policy")}
	var key []string
	w.start = func() {
		cmd := exec.Command(program, "-name", "witness.example/lite", "-key", fingerprint, "-ssh-agent", socket, "-db", w.db, "-listen", address)
		w.stop = rig.Start(t, cmd, func(output string) bool {
			key = regexp.MustCompile(`vkey="?([^"\s]+)`).FindStringSubmatch(output)
			return key != nil && rig.Listening(address)(output)
		})
	}
	w.start()
	if err := os.WriteFile(w.policy, fmt.Appendf(nil, "witness lite %s http://%s\nquorum lite\n", key[1], address), 0o600); err != nil {
		t.Fatal(err)
	}
	return w
}

func (w *litewitness) ctl(command string, args ...string) {
	program := must.Get(rig.Go(fmt.Sprintf(torchwood, "witnessctl")))
	testbin.Expect(w.t, 0, program, append([]string{command, "-db", w.db, "-origin", witnesstest.Origin}, args...)...)
}

func TestLitewitness(t *testing.T) {
	w, log, store := startWitness(t), witnesstest.NewLog(t, 40), t.TempDir()
	audit := func(code int, want string, log *witnesstest.Log, args ...string) string {
		t.Helper()
		out := testbin.Expect(t, code, testbin.Build(t, "cmd/sp-audit"), append(args, "--home", string(log.Home))...)
		if !strings.Contains(out.Stdout+out.Stderr, want) {
			t.Fatalf("%q did not say %q:\n%s%s", args, want, out.Stdout, out.Stderr)
		}
		return strings.TrimSpace(out.Stdout)
	}
	export := func(code int, want string, log *witnesstest.Log, store string) {
		t.Helper()
		audit(code, want, log, "export", "--store", store, "--policy", w.policy)
	}
	verify := func(code int) {
		t.Helper()
		audit(code, "chain: valid", log, "verify", "--store", store, "--policy", w.policy)
	}

	t.Log("the witness does not know the log, and then learns of it")
	export(4, "sp audit key show", log, store)
	verify(4)
	w.ctl("add-log")
	w.ctl("add-key", "-key", audit(0, witnesstest.Origin, log, "key", "show"))
	export(0, "cosigned", log, store)
	verify(0)

	t.Log("the log grows while the witness is down")
	w.stop()
	log.Grow(30)
	export(4, "cannot reach it", log, store)
	log.Grow(30)
	w.start()
	export(0, "cosigned", log, store)

	t.Log("the key is rotated")
	key := audit(0, witnesstest.Origin, log, "key", "rotate")
	backup := log.Copy()
	log.Grow(7)
	export(4, "does not accept the checkpoint key", log, store)
	w.ctl("add-key", "-key", key)
	export(0, "cosigned", log, store)
	verify(0)

	proof := filepath.Join(t.TempDir(), "9.tlog-proof")
	audit(0, "", log, "prove", "9", "--store", store, "-o", proof)
	audit(0, "witness lite: cosigned", log, "check-proof", proof, "--policy", w.policy)

	t.Log("the store is wiped, and the journal is shorter, as long, and longer")
	wiped := t.TempDir()
	export(1, "rolled-back", backup, wiped)
	if backup.Grow(7); backup.Size() != log.Size() {
		t.Fatalf("the fork has %d records, not %d", backup.Size(), log.Size())
	}
	export(1, "forked", backup, wiped)
	backup.Grow(7)
	export(1, "forked", backup, wiped)
	if shipped := must.Get(filepath.Glob(filepath.Join(wiped, "*", "*"))); len(shipped) != 1 || filepath.Base(shipped[0]) != "alarms" {
		t.Errorf("shipped %v, want only alarms", shipped)
	}
	export(0, "cosigned", log, wiped)
}
