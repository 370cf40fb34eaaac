//go:build unix

package checkpoints_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func TestACopyToolsLeftoversAreNotes(t *testing.T) {
	s := newSite(t)
	s.run(0, "export --store store --mirror")
	for _, name := range s.glob("store/*/*/*") {
		s.write(name+".0a1b2c3d.partial", s.read(name)[:20])
	}
	s.grow("home", 20)
	for _, line := range []string{"verify", "checkpoints", "restore --to evidence", "export --mirror", "export --mirror --full"} {
		s.run(0, line+" --store store", "partial is not a checkpoint")
	}
}

func TestAMistypedPathIsNamed(t *testing.T) {
	s := newSite(t)
	s.run(0, "export --store store")
	out := s.run(1, "verify hmoe --store store --trust kit.json", "cause: rolled-back", "next: Check the path first")
	if !strings.HasPrefix(out.Stderr, "There is no journal at hmoe.") {
		t.Errorf("stderr: %q", out.Stderr)
	}
	s.run(1, "verify hmoe --store store --trust kit.json --json", `"detail":"there is no journal at hmoe`)
	s.run(1, "export hmoe --store store --trust kit.json", "there is no journal at "+s.path("hmoe"))
}

func TestTheShorterBranchOfAForkIsForked(t *testing.T) {
	s := newSite(t)
	shared := s.grow("home", 10)
	s.run(0, "export --store store --mirror")
	s.copy("home", "old")
	s.copy("home", "fork")
	s.copy("store", "side")
	size := s.grow("home", 50)
	s.run(0, "export --store store --mirror")
	s.grow("fork", 300)
	s.run(0, "export fork --store side --mirror")
	s.merge("side", "store")

	s.run(0, fmt.Sprint("restore --store store --to true --checkpoint ", size))
	for _, line := range []string{"verify true", "export"} {
		out := s.run(1, line+" --store store", "cause: forked", fmt.Sprint("first broken sequence: ", shared+1))
		if strings.Contains(out.Stdout, "rolled-back") {
			t.Errorf("%s:\n%s", line, out.Stdout)
		}
	}
	s.run(1, "verify old --store store", "cause: rolled-back")
}

func TestOneHistoryWithALostPieceHasNoBranches(t *testing.T) {
	s := newSite(t)
	intact := s.grow("home", 10)
	s.run(0, "export --store store --mirror")
	before := strings.Join(s.glob("store/*/pieces/*"), " ")
	var lost string
	for range 4 {
		s.grow("home", 30)
		s.run(0, "export --store store --mirror")
		for _, piece := range s.glob("store/*/pieces/0*") {
			if lost == "" && !strings.Contains(before, piece) {
				lost = piece
			}
		}
	}
	must.OK(t, os.Remove(s.path(lost)))
	out := s.run(1, "restore --store store --to evidence", "the mirror is damaged", fmt.Sprint("--checkpoint ", intact, " restores"))
	if strings.Contains(out.Stdout, "branch") {
		t.Errorf("%s", out.Stdout)
	}
	s.run(0, fmt.Sprint("restore --store store --to evidence --checkpoint ", intact))
}

func TestTheListOfLogsSaysWhatItDidNotCheck(t *testing.T) {
	s := newSite(t)
	s.run(0, "export --store store --mirror")
	must.OK(t, os.RemoveAll(s.path(s.glob("store/*/pieces")[0])))
	s.run(0, "checkpoints --store store --trust kit.json", "Not checked: the journals, their mirrors")

	type row struct {
		LastRun   time.Time `json:"last_run"`
		Unchecked []string  `json:"not_checked"`
	}
	list := func() row { return harness.Rows[row](t, s.run(0, "checkpoints --store store --json").Stdout)[0] }
	first := list()
	if !strings.Contains(fmt.Sprint(first.Unchecked), "mirror") {
		t.Errorf("%+v", first)
	}
	// A later run in the same hour added the checkpoint. In another, a copy tool did.
	endOfHour := first.LastRun.Truncate(time.Hour).Add(time.Hour - time.Second)
	for added, want := range map[time.Time]time.Time{endOfHour: endOfHour, endOfHour.Add(time.Minute): first.LastRun} {
		must.OK(t, os.Chtimes(s.path(s.glob("store/*/checkpoints/*")[0]), added, added))
		if got := list().LastRun; !got.Equal(want) {
			t.Errorf("last run %v, want %v", got, want)
		}
	}
}

func TestASlowCopyIsNamedAsACause(t *testing.T) {
	s := newSite(t)
	s.copy("home", "copy")
	s.grow("home", 5)
	s.write("copy/journal/head", s.read("home/journal/head"))
	s.run(1, "verify copy", "cause: truncated", "Make the copy again with 'sp audit snapshot'")
}

func TestAKilledRestoreRunsAgain(t *testing.T) {
	s := newSite(t)
	s.run(0, "export --store store --mirror")
	s.run(0, "restore --store store --to whole")
	s.write("evidence/trust.json", s.read("whole/trust.json"))
	s.write("evidence/.trust.json.123", "")
	s.write("evidence/.restoring-456/journal/sessions/00000000000000000001.seg", "half")
	s.write("evidence/notes.txt", "mine")
	s.run(2, "restore --store store --to evidence", "is not empty")
	must.OK(t, os.Remove(s.path("evidence/notes.txt")))
	s.run(0, "restore --store store --to evidence")
	if left := s.glob("evidence/*"); len(left) != 2 {
		t.Errorf("left %v", left)
	}
	s.run(2, "restore --store store --to evidence", "is not empty")
}
