package checkpoints_test

import (
	"fmt"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func (s *site) expectState(code int, flags, trustFile, want string, texts ...string) {
	s.Helper()
	origin := must.Get(checkpoint.ParseTrust([]byte(s.read(trustFile)))).Origin
	out := s.run(code, "checkpoints --store store --json "+flags, texts...)
	for line := range strings.Lines(out.Stdout) {
		if strings.HasPrefix(line, `{"origin":"`+origin+`"`) && strings.Contains(line, `"state":"`+want+`"`) {
			return
		}
	}
	s.Errorf("%s is not %s:\n%s", origin, want, out.Stdout)
}

func TestASuccessionDoesNotBuryWhatCameBefore(t *testing.T) {
	for cause, harm := range map[string]func(*site){
		"rolled-back": func(s *site) { s.copy("old", "home") },
		"forked": func(s *site) {
			s.copy("old", "home")
			s.record("home", 3, -1)
		},
		"modified": func(s *site) {
			name := s.glob("home/journal/sessions/*")[0]
			content := []byte(s.read(name))
			content[len(content)-1] ^= 1
			s.write(name, string(content))
		},
	} {
		t.Run(cause, func(t *testing.T) {
			s := newRealSite(t)
			s.copy("home", "old")
			s.record("home", 3, -1)
			s.run(0, "export --store store")
			harm(s)
			s.sp(0, "recover --reason routine", "rollback: not checked")
			s.sp(0, "recover --reason again")
			s.run(0, "export --store store --existing")

			s.expectState(1, "", "kit.json", cause, "acknowledge")
			s.expectState(1, "--trust kit.json --trust home", "kit.json", cause)
			s.expectState(1, "--trust kit.json --trust home", "home/trust.json", "ok")
			s.record("home", 1, -1)
			s.run(0, "export --store store --full", "added the checkpoint")
			for _, statement := range s.glob("store/*/identity/succession-*") {
				s.run(0, "acknowledge "+path.Base(statement)) // the machine's own word settles nothing
				s.expectState(1, "--trust kit.json --trust home", "kit.json", cause)
			}
			for _, statement := range s.glob("store/*/identity/succession-*") {
				s.run(0, "acknowledge --trust kit.json "+path.Base(statement))
			}
			s.run(0, "checkpoints --store store --trust kit.json --trust home", "acknowledges that")
		})
	}
}

func TestAnHonestSuccession(t *testing.T) {
	s := newRealSite(t)
	s.run(0, "export --store store")
	s.record("home", 3, -1)
	s.sp(0, "recover --reason routine --store store", "findings: none\nnew origin")
	s.run(0, "export --store store --existing")
	s.expectState(0, "", "kit.json", "retired", "only its heartbeat says")
	s.expectState(0, "--trust kit.json", "kit.json", "ok", "counts once its trust file is given")
	s.expectState(0, "--trust kit.json --trust home", "kit.json", "retired", "own journal was not seen", "were never exported")

	s.write(s.glob("store/*/identity/succession-*")[0], "overwritten")
	s.expectState(1, "--trust kit.json --trust home", "home/trust.json", "bad-store")
}

func TestAMachineCannotRetireAnother(t *testing.T) {
	s := newSite(t)
	s.grow("silent", 10)
	trustOf := func(home string) (*checkpoint.Trust, *checkpoint.Signer) {
		return must.Get(checkpoint.ParseTrust([]byte(s.read(home + "/trust.json")))), must.Get(checkpoint.ParseKey([]byte(s.read(home + "/checkpoint.key"))))
	}
	silent, signer := trustOf("silent")
	must.Get(export.Run(t.Context(), export.Options{
		Journal: os.DirFS(s.path("silent/journal")), Trust: silent, Signer: signer, Stores: []export.Store{folder.New(s.path("store"))},
		Now: func() time.Time { return time.Now().AddDate(0, -1, 0) },
	}))
	s.run(0, "export --store store")

	liar, signer := trustOf("home")
	for _, name := range s.glob("store/*/heartbeats/*") {
		if text, _, _ := strings.Cut(s.read(name), "\n\n"); strings.Contains(text, liar.Origin) {
			s.write(name, string(must.Get(signer.SignText(t.Context(), fmt.Sprintf("%s\npredecessor %s\n", text, silent.Origin)))))
		}
	}
	s.expectState(4, "--max-age 1d --trust silent/trust.json --trust kit.json", "silent/trust.json", "stale", "has shipped no record 1 that says so")
}

func TestASuccessionInOneStoreCountsInAnother(t *testing.T) {
	s := newRealSite(t)
	s.copy("home", "old")
	s.record("home", 3, -1)
	s.run(0, "export --store store")
	s.copy("old", "home")
	s.sp(0, "recover --reason routine")
	statement := s.read("home/succession.json")
	s.write("home/succession.json", "{")
	s.run(3, "export --store other", "is not as 'sp recover' wrote it", "added the checkpoint")
	s.expectState(0, "--store other", "kit.json", "retired", "has not said where")
	s.write("home/succession.json", statement)
	s.run(0, "export --store other")
	s.expectState(1, "--store other", "kit.json", "rolled-back")
	s.watch("rolled-back", "--store store --store other")
}

func TestAJobThatHasShippedASuccessorNeedsItsHistory(t *testing.T) {
	s := newRealSite(t)
	const job = "export-job --store store --full-stamp stamp"
	s.run(0, job)
	s.copy("store", "before")
	s.sp(0, "recover --reason routine")
	s.run(0, job, "started a new history")
	s.copy("before", "store")
	s.run(3, job, "no history of this log")
}
