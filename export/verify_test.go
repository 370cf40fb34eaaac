package export_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
	"github.com/spoor-audit/spoor/verify"
)

func (m *machine) verify(policy *checkpoint.Policy, stores ...export.Store) (*export.Verdict, error) {
	return export.Verify(m.t.Context(), export.VerifyOptions{Journal: os.DirFS(m.journal()), Trust: m.trust, Stores: stores, Policy: policy})
}

func expectBroken(t *testing.T, verdict *export.Verdict, want verify.Cause) {
	t.Helper()
	if verdict == nil || verdict.Valid() || verdict.Journal.Valid() {
		t.Fatalf("verdict: %+v, want %s", verdict, want)
	}
	expectCause(t, verdict.Journal.Findings, want)
}

// The journal matches every checkpoint that can still be read.
func TestVerifyRefusesARollbackBehindAGarbledCheckpoint(t *testing.T) {
	m := newMachine(t, 50)
	dir := t.TempDir()
	store := folder.New(dir)
	m.export(export.Options{}, store)
	old := m.backup()
	newest := filepath.Join(dir, m.grow(20).export(export.Options{}, store).Stores[0].Name)
	if verdict := must.Get(m.verify(nil, store)); !verdict.Valid() || verdict.Journal.Covered != m.size {
		t.Fatalf("before the rollback: %+v", verdict.Journal)
	}
	expectBroken(t, must.Get(old.verify(nil, store)), verify.RolledBack)

	must.OK(t, os.Remove(newest))
	must.OK(t, os.WriteFile(newest, []byte("garbled"), 0o600))
	verdict := must.Get(old.verify(nil, store))
	expectBroken(t, verdict, verify.BadCheckpoint)
	if verdict.Journal.Covered != old.size {
		t.Errorf("covered %d of %d", verdict.Journal.Covered, old.size)
	}
}

func TestVerifyGivesNoVerdictUnlessEveryStoreAnswers(t *testing.T) {
	m := newMachine(t, 50)
	old := m.backup()
	good := folder.New(t.TempDir())
	report := m.grow(20).export(export.Options{}, good)
	name := report.Stores[0].Name
	strange, newer := folder.New(t.TempDir()), folder.New(t.TempDir())
	storetest.Add(t, strange, name, must.Get(strangerFor(m).Sign(t.Context(), report.Checkpoint)))
	storetest.Add(t, newer, name+"0", nil)

	for what, c := range map[string]struct {
		store export.Store
		cause error // if it has a name
	}{
		"empty":          {folder.New(t.TempDir()), export.ErrNoCheckpoint},
		"unknown signer": {strange, checkpoint.ErrUnknownSigner},
		"newer format":   {newer, nil},
		"unreadable":     {unreadable{good}, fs.ErrPermission},
	} {
		t.Run(what, func(t *testing.T) {
			verdict, err := m.verify(nil, good, c.store)
			incomplete, ok := errors.AsType[*export.IncompleteError](err)
			if verdict != nil || verdict.Valid() || !ok || c.cause != nil && !errors.Is(err, c.cause) {
				t.Fatalf("%+v, %v", verdict, err)
			}
			if partial := incomplete.Partial; partial.Valid() || partial.Journal.Covered != m.size {
				t.Errorf("partial: %+v", partial)
			}
			// Damage outranks the store that failed.
			verdict, err = old.verify(nil, good, c.store)
			expectBroken(t, verdict, verify.RolledBack)
			if err == nil || errors.As(err, &incomplete) {
				t.Errorf("beside a finding: %v", err)
			}
		})
	}
}

type unreadable struct{ export.Store }

func (unreadable) Get(context.Context, string, string, int) ([]byte, error) {
	return nil, fs.ErrPermission
}

func TestVerifyHoldsTheJournalToTheTrustFileAndThePolicy(t *testing.T) {
	m := newMachine(t, 50)
	store := folder.New(t.TempDir())
	m.export(export.Options{}, store)
	if verdict, err := m.verify(nil); verdict != nil || err == nil {
		t.Errorf("with no store: %+v, %v", verdict, err)
	}
	if new(export.Verdict).Valid() {
		t.Error("the zero verdict is valid")
	}

	policy, _ := m.witnesses("all", 1)
	verdict := must.Get(m.verify(policy, store))
	if verdict.Valid() || !errors.Is(verdict.Stored.Shortfall, checkpoint.ErrNoQuorum) {
		t.Errorf("with no cosignature: %+v", verdict.Stored)
	}

	m.trust.FirstDigest[0] ^= 1
	expectBroken(t, must.Get(m.verify(nil, store)), verify.Foreign)
}
