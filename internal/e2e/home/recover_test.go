package home_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/client/provision"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

const firstSegment = "spoor/journal/sessions/00000000000000000001.seg"

func (u *user) damage() {
	segment := []byte(u.read(firstSegment))
	segment[len(segment)/2] ^= 1
	u.write(firstSegment, string(segment))
}

func (u *user) recover(code int, flags ...string) output {
	u.Helper()
	return u.sp(code, append([]string{"recover", "--identity", "key", "--reason", "the disk lied"}, flags...)...)
}

func (u *user) onlyRetired() home.Home {
	u.Helper()
	retired := u.home.Retired()
	if len(retired) != 1 {
		u.Fatalf("retired logs: %v", retired)
	}
	return retired[0]
}

func TestRecoverAfterDamage(t *testing.T) {
	u := newUser(t).withHome()
	old := u.origin(u.home.Trust())
	u.damage()
	u.sp(1, "serve").says("sp recover")
	journal, trust := u.snapshot("spoor/journal"), u.read(u.home.Trust())
	u.recover(0).says("old origin: "+old, "finding: modified at sequence", "sp kit", "witnesses", "sp audit schedule")

	aside := u.onlyRetired()
	u.unchanged(aside.Journal(), journal)
	if u.read(aside.Trust()) != trust || u.origin(u.home.Trust()) == old {
		t.Error("the trust files are not the old and a new one")
	}
	u.sp(1, "audit", "verify", string(aside)).says("cause: modified")
	u.sp(0, "audit", "verify", "--trust", u.home.Trust()).says(old)
	u.sp(1, "audit", "verify", "--trust", aside.Trust()).says("foreign")
	u.events("--identity", "key").says(old, "the disk lied", "modified at sequence")
	u.sp(1, "audit", "timeline", "--journal", string(u.home), "--identity", "key").says("DAMAGE", old+": the evidence is damaged", "the disk lied")
	u.world.Serve()
	u.sp(0, "unlock", "--identity", "key")
}

func TestExportWorksAgainAfterARestoredBackup(t *testing.T) {
	u := newUser(t)
	u.sp(0, "init", "--identity", "key", "--origin", "example.com/laptop")
	must.OK(u, u.world.Command("/bin/cp", "-R", u.home.Journal(), "backup").Run())
	u.sp(0, "vault", "recipient", "add", u.newKey("auditor"), "--identity", "key")
	u.sp(0, "audit", "export", "--store", "store", "--mirror")
	must.OK(u, os.RemoveAll(u.home.Journal()))
	must.OK(u, os.Rename(u.path("backup"), u.home.Journal()))

	u.sp(1, "audit", "export", "--store", "store").says("sp recover")
	u.recover(0, "--store", "store").says("finding: rolled-back", "new origin: example.com/laptop/")
	u.sp(0, "audit", "export", "--store", "store")
	u.sp(0, "audit", "verify", "--store", "store")
	aside := u.onlyRetired()
	u.sp(1, "audit", "verify", string(aside), "--store", "store").says("rolled-back")
	u.sp(0, "audit", "restore", "--store", "store", "--trust", aside.Trust(), "--to", "restored")
	u.sp(0, "audit", "timeline", "--mirror", "store", "--trust", aside.Trust(), "--identity", "key").says("recipients")
	u.sp(0, "audit", "verify", "restored", "--trust", aside.Trust(), "--store", "store")
}

func TestRecoverAfterALoss(t *testing.T) {
	t.Parallel()
	for lost, want := range map[string]string{
		"seal.key":                           "the seal key is missing",
		"journal":                            "no journal",
		"journal trust.json recipients.json": "old origin: unknown",
		"trust.json checkpoint.key":          "old origin: spoor/",
	} {
		t.Run(lost, func(t *testing.T) {
			u := newUser(t).withHome()
			for name := range strings.FieldsSeq(lost) {
				must.OK(u, os.RemoveAll(u.home.Path(name)))
			}
			u.recover(0).says(want)
			u.sp(0, "doctor")
		})
	}
}

func TestRecoverRefusals(t *testing.T) {
	u := newUser(t).withHome()
	first := u.origin(u.home.Trust())
	u.recover(0, "--origin", "example.com/second")
	u.sp(0, "audit", "verify", string(u.onlyRetired()), "--trust", u.onlyRetired().Trust())

	before := u.snapshot("spoor")
	u.newKey("other")
	u.sp(2, "recover", "--identity", "key", "--reason", " ").says("--reason")
	u.sp(1, "recover", "--identity", "other", "--reason", "x").says("wrong passphrase or identity")
	u.sp(1, "recover", "--reason", "x").says("--identity")
	u.recover(1, "--origin", first).says("has been used")
	u.recover(1, "--origin", "example.com/second").says("has been used")
	u.recover(1, "--trust", "missing.json").says("missing.json")
	u.unchanged("spoor", before)

	u.world.Serve()
	u.recover(1).says("stop the broker")
	u.onlyRetired()
}

func TestKilledRecoverCanBeRunAgain(t *testing.T) {
	t.Parallel()
	for _, pattern := range []string{"recover.new", "recover.new/journal", "recover.new/plan.json", "retired", "retired/*/journal", "retired/*/trust.json", "retired/*/seal.key"} {
		t.Run(pattern, func(t *testing.T) {
			u := newUser(t).withHome()
			old, journal := u.origin(u.home.Trust()), u.snapshot("spoor/journal")
			u.killWhen(func() bool {
				found, _ := filepath.Glob(u.home.Path(pattern))
				return len(found) > 0
			}, "recover", "--identity", "key", "--reason", "the disk lied")
			if provision.RecoverUnfinished(u.home) {
				u.sp(1, "doctor").says("interrupted")
				u.sp(1, "init", "--identity", "key")
				u.recover(0).says("finished an interrupted recovery")
			} else if u.origin(u.home.Trust()) == old {
				u.recover(0)
			}
			u.unchanged(u.onlyRetired().Journal(), journal)
			u.sp(0, "doctor")
			u.events("--identity", "key").says(old)
		})
	}
}
