package provision

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func newOptions(t *testing.T, origin string) InitOptions {
	key, err := age.GenerateX25519Identity()
	must.OK(t, err)
	s, err := secret.ParseIdentityFile([]byte(key.String()))
	must.OK(t, err)
	return InitOptions{Origin: origin, VaultSecret: s, AuditSecret: s}
}

// expectLog checks that the journal, the trust file and the seal key belong together.
func expectLog(t *testing.T, h home.Home, origin string) {
	t.Helper()
	verdict, err := evidence.Check(t.Context(), evidence.Request{Source: evidence.OfHome(h), Trust: h.Trust(), Offline: true})
	must.OK(t, err)
	if !verdict.Valid() || verdict.Origin != origin || !exists(h.CheckpointKey()) {
		t.Fatalf("%s holds %s, with findings %v", h, verdict.Origin, verdict.Findings)
	}
	w, err := chain.Open(h.Disk(), chain.Options{})
	must.OK(t, err)
	must.OK(t, w.Close())
}

func TestInitCutAfterEachMove(t *testing.T) {
	for moved := range homeFiles("") {
		h := home.Home(filepath.Join(t.TempDir(), "home"))
		must.OK(t, makePrivate(h))
		draft, err := newDraft(h, initDraft)
		must.OK(t, err)
		must.OK(t, fillHome(draft, newOptions(t, "first")))
		must.OK(t, moveAll(homeFiles(draft)[:moved], h))

		again := newOptions(t, "second")
		_, err = Init(h, again)
		must.OK(t, err)
		expectLog(t, h, "second")
		_, err = vault.Unlock(h, again.VaultSecret)
		must.OK(t, err)
	}
}

func TestRecoverCutAfterEachMove(t *testing.T) {
	names := len(logFiles(""))
	for moved := range 2*names + 1 {
		h, opts := home.Home(t.TempDir()), newOptions(t, "old")
		_, err := Init(h, opts)
		must.OK(t, err)
		key, err := vault.Unlock(h, opts.VaultSecret)
		must.OK(t, err)
		v, err := vault.Open(h, key)
		must.OK(t, err)
		plan, err := draftSuccessor(t.Context(), h, v, RecoverOptions{Origin: "planned"})
		must.OK(t, err)
		aside, old := home.Home(h.Path(plan.Predecessor.Folder)), logFiles(h)
		must.OK(t, os.MkdirAll(string(aside), 0o700))
		slices.Reverse(old)
		must.OK(t, moveAll(old[:min(moved, names)], aside))
		must.OK(t, moveAll(logFiles(home.Home(h.Path(recoverDraft)))[:max(moved-names, 0)], h))

		_, err = Recover(t.Context(), h, RecoverOptions{Key: key, Origin: "afresh"})
		must.OK(t, err)
		if moved == 0 {
			expectLog(t, h, "afresh")
		} else {
			expectLog(t, h, "planned")
		}
		if retired := h.Retired(); len(retired) != 1 || exists(h.Path(recoverDraft)) {
			t.Fatalf("after %d moves, the retired logs are %v", moved, retired)
		}
		expectLog(t, h.Retired()[0], "old")
	}
}

func TestSuccessorOriginStaysValidAndShort(t *testing.T) {
	for _, origin := range []string{"", "a", string(slices.Repeat([]byte("x"), 255))} {
		second := successorOrigin(origin)
		third := successorOrigin(second)
		if chain.CheckOriginName(second) != nil || second == origin || third == second || len(third) != len(second) {
			t.Errorf("%q was followed by %q and %q", origin, second, third)
		}
	}
}
