package checkpoints_test

import (
	"crypto/sha256"
	"fmt"
	"path"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/tsatest"
)

func (s *site) settle(row monitorRow) {
	s.run(0, "acknowledge --trust kit.json "+row.Findings[0].Acknowledge)
}

func TestAnAcknowledgementSettlesNoLaterLoss(t *testing.T) {
	const full = "--state state --full"
	s, _ := watched(t)
	s.watch("ok", full)
	s.remove("store/*/pieces/0*", 1)
	s.settle(s.watch("erased", full))
	for range 2 {
		s.watch("ok", "--state state", "a fork from there on may not show")
	}
	s.run(0, "export --mirror --full", "shipped again")
	s.watch("ok", full)
	s.remove("store/*/pieces/0*", 1) // the same one
	s.settle(s.watch("erased", full))
	s.remove("store/*/pieces/0*", 1)
	s.settle(s.watch("erased", full))
	s.run(0, "export --mirror --full")

	s.remove("store/*/checkpoints/*", 1)
	one := s.watch("erased", full)
	s.remove("store/*/checkpoints/*", 1)
	s.watch("erased", full)
	s.settle(one)
	s.settle(s.watch("erased", full))
	s.watch("ok", full)
}

func TestAnAccusationOutlivesTheSuccession(t *testing.T) {
	s := newRealSite(t)
	s.env = []string{"SPOOR_STORE=store"}
	s.copy("home", "old")
	s.record("home", 3, -1)
	s.run(0, "export")
	s.copy("old", "home")
	s.sp(0, "recover --reason routine")
	s.run(0, "export")
	s.watch("rolled-back", "--state state")
	s.remove("store/*/identity/succession-*", 1)
	if row := s.watch("rolled-back", "--state state"); len(row.Findings) != 1 {
		t.Errorf("%+v", row)
	}
}

func TestAFloodOfStatementsIsAFinding(t *testing.T) {
	s, _ := watched(t)
	dir := s.glob("store/*/identity")[0]
	for i := range 3 {
		text := fmt.Sprintf("spoor succession v1\norigin %s\npredecessor other\nsize %d\nroot %064d\n", s.trustOf("kit.json").Origin, i, 0)
		sum := sha256.Sum256([]byte(text))
		s.write(fmt.Sprintf("%s/succession-%x.v1", dir, sum[:8]), text+"\n"+strings.Repeat("x", 200<<10))
	}
	s.watch("damaged", "--state state", "far more than any log ships")
	if size := len(s.read(s.glob("state/*/*.json")[0])); size > 500<<10 {
		t.Errorf("the state has %d bytes", size)
	}
}

func TestAnotherBranchBeyondTheMirror(t *testing.T) {
	s, _ := watched(t)
	authority := tsatest.New(t)
	flags := "--state state --tsa-ca " + authority.RootsFile
	s.grow("old", 350)
	s.run(0, "export old --store side --tsa "+authority.URL)
	other := s.glob("side/*/checkpoints/*")[0]
	asCosigned := strings.NewReplacer("side/", "store/", "/checkpoints/", "/cosignatures/", ".v1", "-0123456789abcdef.v1")
	s.write(asCosigned.Replace(other), s.read(other))
	s.watch("ok", flags)
	// The machine would refuse to export beside that note.
	s.copy("store", "true")
	s.remove("true/*/cosignatures", 1)
	s.copy("true", "before")
	s.grow("home", 400)
	s.run(0, "export --mirror --store true")
	for _, name := range s.glob("true/*/*/*") {
		if to := "store" + strings.TrimPrefix(name, "true"); len(s.glob(to)) == 0 {
			s.write(to, s.read(name))
		}
	}
	s.watch("forked", flags)

	// Once that branch is acknowledged, its timestamp says nothing of this one.
	s.copy("before", "store")
	s.remove("state", 1)
	s.merge("side", "store")
	s.run(0, "acknowledge --trust kit.json "+path.Base(other))
	for range 2 {
		if out := s.run(0, "monitor --json --trust kit.json "+flags); strings.Contains(out.Stdout, "existed_by") {
			t.Errorf("%s", out.Stdout)
		}
	}
}
