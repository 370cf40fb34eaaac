package checkpoints_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

func TestAnUnsetVariableDropsNoCheck(t *testing.T) {
	s := newSite(t)
	for _, line := range []string{
		"export --store store --policy=", "export --store store --trust=", "export --store store --key=",
		"export --store store --store=", "verify --home=", "verify --trust=", "key rotate --home=",
		"checkpoints --store store --trust=", "restore --store store --to evidence --checkpoint=",
	} {
		s.run(2, line, "is empty")
	}
	if shipped := s.glob("store/*"); len(shipped) > 0 {
		t.Errorf("shipped %q", shipped)
	}
}

func TestAMistypedPathIsNoRollback(t *testing.T) {
	s := newSite(t)
	s.run(0, "export --store store")
	s.run(3, "export typo --store store", "no journal")
	s.run(3, "export store --store store", "no journal")
	s.run(1, "export typo --store store --trust kit.json", "rolled-back")

	must.OK(s, os.RemoveAll(s.path("home/journal")))
	for _, path := range []string{"", "home", "home/journal"} {
		s.run(1, "export --store store "+path, "rolled-back")
	}
}

func TestACopyOfTheJournalIsCheckedWithTheHomesKeys(t *testing.T) {
	s := newSite(t)
	s.copy("home/journal", "old")
	s.run(0, "export --store store --store-timeout 1d")
	s.run(0, "verify old --store store --max-lag 2d", "ruled out through", "identity: not checked")
	s.grow("home", 20)
	s.run(0, "export --store store")
	s.run(1, "verify old --store store", "rolled-back")

	// The home says nothing about another log.
	s.grow("other", 20)
	s.run(0, "export other --store store")
	s.copy("other/journal", "copy")
	s.run(3, "verify copy --store store", "give --trust")

	inside := s.command("export . --store ../../store")
	inside.Dir = s.path("other/journal")
	expect(t, testbin.Run(t, inside), 0, "has this checkpoint already")
}

func TestARollbackThatExcusesItselfIsNotCalledRuledOut(t *testing.T) {
	s := newSite(t)
	s.run(0, "export --store store")
	s.copy("home", "old")
	s.grow("home", 20)
	s.run(0, "export --store store")
	s.copy("old", "home")
	newest := filepath.Base(s.glob("store/*/checkpoints/*")[0])
	s.run(0, "acknowledge --json "+newest, `"acknowledged":true`)

	s.run(0, "verify --store store", "rollback: not ruled out")
	s.run(0, "verify --store store --json", `"rollback":false`)
	s.run(1, "verify --store store --trust kit.json", "rolled-back")
	s.run(0, "acknowledge --trust kit.json "+newest)
	s.run(0, "verify --store store --trust kit.json", "rollback: ruled out")
}

func TestJSONSaysWhyThereIsNoResult(t *testing.T) {
	s := newSite(t)
	s.run(3, "export typo --store store --json", `"valid":false`, `"error":"there is no journal`)
	s.run(3, "export --store store --key typo --json", `"error":"reading the checkpoint key`)
	s.run(3, "restore --store store --to evidence --json", `"restored":false`, `"error":"store `)
	s.run(0, "key rotate --json", `"verifier_key":"`)
	s.run(0, "key add home/checkpoint.key --json", `"verifier_key":"`)
}

func TestAProofReplacesOnlyAProof(t *testing.T) {
	s := newSite(t)
	s.run(0, "export --store store")
	for _, precious := range []string{"home/checkpoint.key", "home/journal/head", s.glob("home/journal/actions/*")[0]} {
		s.run(2, "prove 5 --store store -o "+precious, "is not a proof")
	}
	s.run(0, "prove 5 --store store -o proof")
	s.run(0, "prove 6 --store store -o proof --json", `"sequence":6`, `"proof":"c2sp.org/tlog-proof@v1\n`)
	s.run(0, "check-proof proof", "sequence: 6")
}

func TestJournalsOfOneNameGetJobsOfTheirOwn(t *testing.T) {
	s := newSite(t)
	const schedule = "schedule copy --every 5m --store store --print cron"
	var names []string
	for _, dir := range []string{"a", "b"} {
		s.copy("home/journal", dir+"/copy")
		cmd := s.command(schedule)
		cmd.Dir = s.path(dir)
		names = append(names, regexp.MustCompile(`# spoor:.*`).FindString(testbin.Run(t, cmd).Stdout))
	}
	if names[0] == names[1] {
		t.Errorf("one job would replace the other: %q", names)
	}
	s.run(2, schedule+" --retain-governance", "needs --retain")
}
