//go:build unix

// Package release1_test runs release 1, built from git history, and this
// checkout's program on each other's files. See docs/compatibility.md.
package release1_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

func TestUpgradeOpensAndAppendsToWhatRelease1Wrote(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.SP = s.release
	s.setUp()
	first := s.work(s.release)
	s.ship(first, "first.bundle")
	s.Must("audit", "prove", "2", "--store", "store", "-o", "proof")
	// A passphrase is the usual secret, and has its own path through the vault.
	s.MustWithSecret("vault", "passphrase", "--new-passphrase-file", s.WriteFile("passphrase", "protects nothing at all\n"))
	s.Must("audit", "export", "--store", "store", "--mirror")

	s.SP = s.current
	s.Must("vault", "passphrase", "--passphrase-file", "passphrase", "--new-identity", s.Identity)
	// Without --full, this starts from the state that release 1's export left.
	s.Must("audit", "export", "--store", "store", "--mirror")
	s.readAll("first.bundle")
	s.Must("audit", "check-proof", "proof", "--trust", "trust.json")
	second := s.work(s.current)
	s.MustWithSecret("credential", "add", "later", "--kind", "bearer", "--secret-file", "token")
	s.Apply(s.Service.Catalog() + s.Service.Action("later", "GET", "later"))
	type credential struct{ ID string }
	stored := harness.Rows[credential](t, s.Must("credential", "list", "--json").Stdout)
	same(t, "the credentials", stored, []credential{{"guarded"}, {"later"}, {"routine"}})
	s.ship(second, "second.bundle")
	s.readAll("first.bundle", "second.bundle")

	// An auditor need not upgrade on the same day.
	s.SP = s.release
	s.readAll("first.bundle", "second.bundle")
}

func TestRelease1ReadsWhatTheNewProgramWrites(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.setUp()
	s.ship(s.work(s.current), "first.bundle")
	testbin.Expect(t, 0, "cp", "-Rp", s.Home, filepath.Join(s.Dir, "backup"))
	s.ship(s.work(s.current), "second.bundle")
	s.Must("audit", "prove", "2", "--store", "store", "-o", "proof")

	s.SP = s.release
	s.readAll("first.bundle", "second.bundle")
	s.Must("audit", "check-proof", "proof", "--trust", "trust.json")
	// "Valid" means little unless release 1 also holds the journal to the new checkpoints.
	out := s.Run("audit", "verify", "backup", "--store", "store", "--trust", "trust.json")
	if out.Code != 1 || !strings.Contains(out.Stdout, "cause: rolled-back") {
		t.Errorf("an older copy gives exit code %d\n%s%s", out.Code, out.Stdout, out.Stderr)
	}
}

// A client that was running during an upgrade still has the old shim.
func TestRelease1ShimWorksWithTheNewBroker(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.setUp()
	s.work(s.release)

	type session struct {
		Verified struct{ Shim struct{ Executable string } }
	}
	sessions := harness.Rows[session](t, s.MustWithSecret("audit", "sessions", "--json").Stdout)
	if len(sessions) != 1 || sessions[0].Verified.Shim.Executable != s.release {
		t.Errorf("got %+v, want one session of %s", sessions, s.release)
	}
	same(t, "the operations", harness.Rows[operation](t, s.MustWithSecret("audit", "actions", "--json").Stdout), oneSession)
}
