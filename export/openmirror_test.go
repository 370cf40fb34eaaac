package export_test

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/verify"
)

func (m *machine) openMirror(t *testing.T, store export.Store) fs.FS {
	return must.Get(export.OpenMirror(t.Context(), store, m.trust))
}

func (m *machine) verifyMirror(t *testing.T, mirror fs.FS, stores ...export.Store) (*export.Verdict, error) {
	return export.Verify(t.Context(), export.VerifyOptions{Journal: mirror, Trust: m.trust, Stores: stores})
}

func TestAnExportWhileAMirrorIsReadIsNoRollback(t *testing.T) {
	t.Parallel()
	m := newMachine(t, 20)
	_, store := newBucket(t)
	m.export(mirrored, store)
	mirror, size := m.openMirror(t, store), m.size
	m.grow(20).export(mirrored, store)
	if verdict, err := m.verifyMirror(t, mirror, store); !verdict.Valid() || verdict.Journal.Covered != size {
		t.Errorf("%+v, %v", verdict, err)
	}
}

func TestAMirrorBehindAnotherStoreGetsNoVerdict(t *testing.T) {
	t.Parallel()
	m := newMachine(t, 20)
	_, store := newBucket(t)
	_, other := newBucket(t)
	m.export(mirrored, store)
	m.grow(20).export(mirrored, other)
	if verdict, err := m.verifyMirror(t, m.openMirror(t, store), store, other); verdict != nil || !errors.Is(err, export.ErrNoMirror) {
		t.Errorf("%+v, %v", verdict, err)
	}
}

func TestAMirrorOfALongerBranchShowsTheFork(t *testing.T) {
	t.Parallel()
	m := newMachine(t, 20)
	server, store := newBucket(t)
	elsewhere, other := newBucket(t)
	m.backup().grow(60).export(mirrored, other)
	m.grow(20).export(mirrored, store)
	copyObjects(t, server, elsewhere, "")
	verdict, err := m.verifyMirror(t, m.openMirror(t, store), store)
	must.OK(t, err)
	expectCause(t, verdict.Journal.Findings, verify.Forked)
}
