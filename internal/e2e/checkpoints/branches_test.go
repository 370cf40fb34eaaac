package checkpoints_test

import (
	"fmt"
	"os"
	"path"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// newForkedSite has the branches "home" and the longer "fork", each exported to a
// store of its own with these flags, and both in "both".
func newForkedSite(t *testing.T, flags string) *site {
	s := newSite(t)
	s.run(0, "export --store home-store"+flags)
	s.copy("home", "fork")
	s.copy("home-store", "fork-store")
	s.grow("home", 200)
	s.run(0, "export --store home-store"+flags)
	s.grow("fork", 400)
	s.run(0, "export fork --store fork-store"+flags)
	s.copy("home-store", "both")
	s.merge("fork-store", "both")
	return s
}

func TestProofsAndBundlesOnEitherBranch(t *testing.T) {
	s := newForkedSite(t, " --mirror")
	for branch, other := range map[string]string{"home": "fork", "fork": "home"} {
		name, otherName := path.Base(s.glob(branch + "-store/*/checkpoints/*")[0]), path.Base(s.glob(other + "-store/*/checkpoints/*")[0])
		size, restored := s.newest(branch+"-store").Size, branch+"-restored"
		s.run(0, "restore --store both --trust kit.json --to "+restored+" --checkpoint "+name)

		prove := fmt.Sprintf("prove %d --journal %s --store both -o proof", size, restored)
		s.run(1, prove+" --earliest", "--checkpoint")
		s.run(1, "prove 7 --store both --journal "+restored+" --checkpoint "+otherName, "--checkpoint")
		s.run(0, prove+" --checkpoint "+name, "warning: the log has forked", "another branch", otherName)
		s.run(0, "check-proof proof --trust kit.json", fmt.Sprintf("checkpoint: size %d,", size))

		bundle := s.bundleLine(restored, -1) + " --store both"
		s.run(1, bundle, "cause: forked", "--checkpoint")
		s.run(1, bundle+" --checkpoint "+otherName, "no bundle was written")
		s.run(0, bundle+fmt.Sprint(" --json --checkpoint ", size), `"other_branch":"the log has forked`, otherName)
		s.run(0, "verify s.bundle --trust kit.json")
	}

	// Choosing a checkpoint forgives no damage.
	bundle := s.bundleLine("home", 0) + fmt.Sprint(" --store both --checkpoint ", s.newest("home-store").Size)
	segment := s.glob("home/journal/actions/*")[0]
	s.write(segment, s.read(segment)[:500])
	s.run(1, bundle, "chain: broken")
}

func TestABundleIsComparedWithTheStore(t *testing.T) {
	s := newForkedSite(t, " --mirror")
	verify := "verify s.bundle --trust kit.json --store "
	s.run(0, s.bundleLine("home", -1)+" --store home-store")
	s.run(0, verify+"home-store", "the store bears out")
	s.run(0, verify+"home-store --json", `"rollback":true`)
	s.run(1, verify+"fork-store", "cause: forked", "contradicts a stored one")
	s.run(1, verify+"both --json", `"cause":"forked"`, `"end_proven":false`)
	s.run(3, verify+"empty", "no checkpoint of this log")
	s.run(3, "verify s.bundle --home nowhere --store home-store", "give --trust")
	s.run(2, verify+"home-store --max-lag 1h", "does not apply")
	s.env = []string{"SPOOR_STORE=fork-store"}
	s.run(0, "verify s.bundle --trust kit.json", "rollback: not checked")
	s.env = nil

	// A store that began later has only a mirror to bear it out.
	s.grow("home", 50)
	s.run(0, "export --store later --mirror")
	s.run(0, verify+"later", "the store bears out")

	s.run(0, s.bundleLine("fork", -1)+" --store fork-store")
	s.run(1, verify+"both", "cause: forked")
	s.run(3, verify+"home-store", "does not have the bundle's checkpoint", "do not rely")

	// What lies before the fork is on both branches.
	shared := path.Base(s.glob("home-store/*/checkpoints/*")[1])
	s.run(0, s.bundleLine("home", 0)+" --store home-store --checkpoint "+shared)
	s.run(0, verify+"both", "the store bears out", "note: the log has forked")
}

func TestABundleAndAStoreWithoutAMirror(t *testing.T) {
	s := newForkedSite(t, "")
	name := s.glob("home-store/*/checkpoints/*")[0]
	s.run(0, s.bundleLine("home", -1)+" --store both --checkpoint "+name, "it is another branch, or this copy is an old one")
	verify := "verify s.bundle --trust kit.json --store "
	s.run(0, verify+"home-store", "other sizes were not compared")
	s.run(3, verify+"fork-store", "does not have the bundle's checkpoint")
	must.OK(t, os.WriteFile(s.path(name), []byte("garbled"), 0o600))
	s.run(1, verify+"home-store", "bad-checkpoint")
}
