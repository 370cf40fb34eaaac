package export_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
	"github.com/spoor-audit/spoor/verify"
)

func TestBadContentUnderAGoodName(t *testing.T) {
	m := newMachine(t, 50)
	source, sourceStore := newBucket(t)
	first := m.export(export.Options{}, sourceStore)
	name := first.Stores[0].Name
	good := content(t, sourceStore, name)
	newer := content(t, sourceStore, m.grow(20).export(export.Options{}, sourceStore).Stores[0].Name)
	_, otherSignature, _ := bytes.Cut(newer, []byte("\n\n"))
	other := newMachine(t, 10)
	forged := first.Checkpoint
	forged.Root[0] ^= 1
	foreign := first.Checkpoint
	foreign.Origin = other.trust.Origin

	for what, bad := range map[string][]byte{
		"empty":           nil,
		"cut short":       good[:len(good)-10],
		"huge":            slices.Concat(good, bytes.Repeat([]byte("x"), checkpoint.MaxNoteBytes)),
		"unsigned":        []byte(first.Checkpoint.Text()),
		"wrong signature": slices.Concat([]byte(first.Checkpoint.Text()), []byte("\n"), otherSignature),
		"another size":    newer,
		"another root":    must.Get(m.signer.Sign(t.Context(), forged)),
		"another log":     must.Get(other.signer.Sign(t.Context(), foreign)),
	} {
		t.Run(what, func(t *testing.T) {
			server, store := newBucket(t)
			server.Inject(storetest.Faults{NoVersions: true})
			copyObjects(t, server, source, "")
			server.Put(name, bad)
			stored := m.read(nil, store)
			if f := expectCause(t, stored.Findings, verify.BadCheckpoint); f.File != name || len(stored.Checkpoints) != 1 {
				t.Errorf("%+v", stored)
			}
			m.export(export.Options{}, store)
			expectCause(t, m.try(export.Options{Full: true}, store).Journal.Findings, verify.BadCheckpoint)
		})
	}
}

func TestHiddenCheckpointsAreFoundAndReported(t *testing.T) {
	m := newMachine(t, 50)
	old := m.backup()
	server, store := newBucket(t)
	old.export(export.Options{}, store)
	name := m.grow(50).export(export.Options{}, store).Stores[0].Name

	server.Put(name, content(t, store, name)) // as a retry does
	if stored := m.read(nil, store); len(stored.Notes) > 0 {
		t.Errorf("notes: %q", stored.Notes)
	}
	server.Delete(name)
	report := old.try(export.Options{}, store)
	expectCause(t, report.Journal.Findings, verify.RolledBack)
	expectNote(t, report.Journal.Notes, "someone deleted "+name)

	server.Put(name, []byte("junk"))
	stored := m.read(nil, store)
	expectCause(t, stored.Findings, verify.BadCheckpoint)
	if expectNote(t, stored.Notes, name+" was overwritten"); len(stored.Checkpoints) != 2 || stored.Checkpoints[1].Size != m.size {
		t.Errorf("checkpoints: %+v", stored.Checkpoints)
	}
}

func TestUnknownSigner(t *testing.T) {
	m := newMachine(t, 50)
	old := m.backup()
	server, store := newBucket(t)
	stranger := strangerFor(m)
	report := m.grow(20).export(export.Options{}, folder.New(t.TempDir()))
	server.Put(report.Stores[0].Name, must.Get(stranger.Sign(t.Context(), report.Checkpoint)))

	if stored := m.read(nil, store); !errors.Is(stored.Err(), checkpoint.ErrUnknownSigner) || len(stored.Findings) > 0 || stored.Signed != nil {
		t.Errorf("one that agrees: %+v", stored)
	}
	if report := m.try(export.Options{}, store); !report.Journal.Valid() || !errors.Is(report.Stores[0].Err, checkpoint.ErrUnknownSigner) {
		t.Errorf("one that agrees: %+v", report)
	}
	expectCause(t, old.try(export.Options{}, store).Journal.Findings, verify.RolledBack)
	m.trust.Keys = append(m.trust.Keys, stranger.VerifierKey())
	m.export(export.Options{Full: true}, store)
}

func TestStrayObjects(t *testing.T) {
	m := newMachine(t, 50)
	old := m.backup()
	dir := t.TempDir()
	store := folder.New(dir)
	name := m.grow(20).export(export.Options{}, store).Stores[0].Name
	for _, litter := range []string{".DS_Store", "._" + path.Base(name), "Thumbs.db", "@eaDir/x"} {
		storetest.Add(t, store, sibling(name, litter), []byte("litter"))
	}
	storetest.Add(t, store, name+" (conflicted copy)", content(t, store, name))
	if report := m.export(export.Options{Full: true}, store); len(report.Journal.Notes) != 5 {
		t.Errorf("notes: %q", report.Journal.Notes)
	}

	// A new name does not hide a checkpoint.
	must.OK(t, os.Remove(filepath.Join(dir, name)))
	must.OK(t, os.Rename(filepath.Join(dir, name+" (conflicted copy)"), filepath.Join(dir, sibling(name, "0"))))
	expectCause(t, old.try(export.Options{}, store).Journal.Findings, verify.RolledBack)

	storetest.Add(t, store, sibling(name, "junk\x1b[2J"), []byte("junk"))
	expectNote(t, m.export(export.Options{Full: true}, store).Journal.Notes, "junk\x1b[2J is not a checkpoint")
	m.trust.Acknowledged = []string{`junk\x1b[2J`}
	expectNote(t, m.export(export.Options{Full: true}, store).Journal.Notes, "the trust file acknowledges it")

	storetest.Add(t, store, strings.TrimSuffix(name, "1")+"2", []byte("from the future"))
	if stored := m.read(nil, store); len(stored.Findings) > 0 || !strings.Contains(fmt.Sprint(stored.Err()), "store format 2") {
		t.Errorf("a newer format: %+v", stored)
	}
}

func TestEachStoreNeedsACheckpoint(t *testing.T) {
	m := newMachine(t, 50)
	full, empty := folder.New(t.TempDir()), folder.New(t.TempDir())
	m.export(export.Options{}, full)
	newMachine(t, 10).export(export.Options{}, empty)
	if stored := m.read(nil, full, empty); stored.Errors[0] != nil || !errors.Is(stored.Errors[1], export.ErrNoCheckpoint) || len(stored.Checkpoints) != 1 {
		t.Errorf("%+v", stored)
	}
}

func TestFloodOfJunkIsNotAllFetchedByAnExport(t *testing.T) {
	m := newMachine(t, 50)
	server, store := newBucket(t)
	name := m.export(export.Options{}, store).Stores[0].Name
	for i := range 3000 {
		server.Put(sibling(name, fmt.Sprintf("%05d", i)), nil)
	}
	server.Requests()
	if report := m.export(export.Options{}, store); report.Stores[0].Previous != m.size {
		t.Errorf("the checkpoint behind the junk was not found: %+v", report.Stores[0])
	}
	if count := server.Requests(); count > 2*verify.MaxFindings {
		t.Errorf("%d requests", count)
	}
}
