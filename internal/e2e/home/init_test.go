package home_test

import (
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func TestInitMakesAWorkingHome(t *testing.T) {
	u := newUser(t)
	auditor := u.newKey("auditor")
	u.sp(0, "init", "--identity", "key", "--origin", "example.com/a", "--recipient", auditor+"\n", "--recipient", auditor).
		says("origin: example.com/a\n", "sp kit")
	u.sp(0, "audit", "verify", "--trust", u.home.Trust()).says("first sequence: 1\n", "chain: valid\n")
	u.sp(0, "audit", "export", "--store", "store")
	u.sp(0, "doctor", "--store", "store")
	u.events("--identity", "auditor").says("created the vault", auditor)
	if list := u.sp(0, "vault", "recipient", "list", "--identity", "key").Stdout; strings.Count(list, "age1") != 2 {
		t.Errorf("the recipients are:\n%s", list)
	}
}

func TestOriginsDiffer(t *testing.T) {
	u := newUser(t).withHome()
	u.sp(0, "init", "--identity", "key", "--home", "second")
	if u.origin("second/trust.json") == u.origin(u.home.Trust()) {
		t.Error("two homes share an origin")
	}
}

func TestInitNeverOverwrites(t *testing.T) {
	u := newUser(t).withHome()
	for _, lost := range []string{"nothing", "journal", "vault.age"} {
		must.OK(u, os.RemoveAll(u.home.Path(lost)))
		before := u.snapshot("spoor")
		u.sp(1, "init", "--identity", "key").says("already a home", "sp recover")
		u.unchanged("spoor", before)
	}
}

func TestInitLeavesASharedFolderAlone(t *testing.T) {
	u := newUser(t)
	u.write("spoor/notes.txt", "mine")
	must.OK(u, os.Chmod(string(u.home), 0o755))
	u.sp(1, "init", "--identity", "key").says("not empty")
	if info, _ := os.Stat(string(u.home)); info.Mode().Perm() != 0o755 {
		t.Errorf("the mode became %v", info.Mode())
	}
	must.OK(u, os.Remove(u.path("spoor/notes.txt")))
	u.withHome().sp(0, "doctor")
}

func TestInitRefusesBadInputBeforeItWrites(t *testing.T) {
	u := newUser(t)
	u.write("empty", "\n")
	u.sp(2, "init", "--identity", "key", "--origin", "has space").says("origin")
	u.sp(2, "init", "--identity", "key", "--origin", "")
	u.sp(2, "init", "--identity", "key", "--recipient", "ssh-ed25519 AAAA").says("not an age recipient")
	u.sp(1, "init", "--passphrase-file", "empty").says("is empty")
	u.sp(1, "init").says("no terminal", "--passphrase-file")
	if u.has("spoor") {
		t.Error("a home was made")
	}
}

func TestOnlyOneOfSeveralInitsWins(t *testing.T) {
	u := newUser(t)
	var group sync.WaitGroup
	var wins atomic.Int32
	for range 4 {
		cmd := u.command("init", "--identity", "key")
		group.Go(func() {
			if cmd.Run() == nil {
				wins.Add(1)
			}
		})
	}
	if group.Wait(); wins.Load() != 1 {
		t.Errorf("%d runs succeeded", wins.Load())
	}
	u.sp(0, "doctor")
}

func TestKilledInitCanBeRunAgain(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"init.new", "init.new/vault.age", "init.new/journal", "vault.age", "checkpoint.key", "seal.key", "journal"} {
		t.Run(file, func(t *testing.T) {
			u := newUser(t)
			u.killWhen(func() bool { return u.has(u.home.Path(file)) }, "init", "--identity", "key")
			key, code := "key", 1
			if !u.has(u.home.Journal()) {
				key, code = "other", 0
			}
			u.newKey("other")
			u.sp(code, "init", "--identity", "other")
			u.sp(0, "doctor")
			u.events("--identity", key).says("created the vault")
		})
	}
}
