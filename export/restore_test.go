package export_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
)

func mentionsMirror(note string) bool { return strings.Contains(note, "mirror") }

func TestEveryCheckpointRestoresAndNoByteShipsTwice(t *testing.T) {
	t.Parallel()
	m := newMachineWith(t, 10, 4000)
	server, store := newBucket(t)
	var shipped int64
	var snapshots []*machine
	for i := range 40 {
		shipped += m.grow(25).export(mirrored, store).Stores[0].MirroredBytes
		if i%13 == 0 {
			snapshots = append(snapshots, m.backup())
		}
	}
	for _, segment := range must.Get(filepath.Glob(filepath.Join(m.journal(), "*", "*"))) {
		shipped -= must.Get(os.Stat(segment)).Size()
	}
	if lists := len(server.Keys("/list-")); shipped != 0 || lists < 2 {
		t.Errorf("%d bytes too many were shipped, with %d lists", shipped, lists)
	}
	for _, snapshot := range snapshots {
		snapshot.expectRestores(store, fmt.Sprint(snapshot.size))
	}
}

func TestSegmentOfSeveralPieces(t *testing.T) {
	t.Parallel()
	m := newMachineWith(t, 30_000, 0)
	server, store := newBucket(t)
	m.export(mirrored, store)
	if pieces := server.Keys("-actions-"); len(pieces) < 2 {
		t.Fatalf("pieces: %v", pieces)
	}
	m.expectRestores(store, "")
}

func TestMirrorIsFilledInLater(t *testing.T) {
	m := newMachine(t, 200)
	store := folder.New(t.TempDir())
	m.export(export.Options{}, store)
	if _, err := export.Restore(t.Context(), store, m.trust, filepath.Join(t.TempDir(), "j"), ""); !errors.Is(err, export.ErrNoMirror) {
		t.Errorf("without a mirror: %v", err)
	}
	if s := m.export(mirrored, store).Stores[0]; s.Added || s.MirroredBytes == 0 {
		t.Errorf("%+v", s)
	}
	m.expectRestores(store, "")

	// The mirror falls several segments behind the checkpoints.
	earlier := m.size
	m.grow(400).export(export.Options{}, store)
	done, _ := m.restore(store, "")
	if expectNote(t, done.Notes, "has no mirror"); done.Checkpoint.Size != earlier {
		t.Errorf("%+v", done)
	}
	m.export(mirrored, store)
	m.expectRestores(store, "")
}

func TestForkListsBranches(t *testing.T) {
	m := newMachine(t, 200)
	server, store := newBucket(t)
	m.export(mirrored, store)
	shared, fork := m.size, m.backup()
	side, sideStore := newBucket(t)
	copyObjects(t, side, server, "")
	m.grow(50).export(mirrored, store)
	m.grow(50).export(mirrored, store)
	fork.grow(200).export(mirrored, sideStore)
	copyObjects(t, server, side, "")

	done, dir := m.restore(store, "")
	if b := done.Branches; done.Checkpoint.Size != 0 || len(b) != 2 || b[0].Tip.Size != fork.size || b[1].Tip.Size != m.size || b[1].Shared != shared {
		t.Fatalf("%+v", done)
	}
	if left := must.Get(os.ReadDir(filepath.Dir(dir))); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	fork.expectRestores(store, done.Branches[0].Tip.Name)
	m.expectRestores(store, filepath.Base(done.Branches[1].Tip.Name))
}

func TestBranchWithoutAMirrorIsStillAFork(t *testing.T) {
	m := newMachine(t, 100)
	server, store := newBucket(t)
	side, sideStore := newBucket(t)
	m.backup().grow(20).export(export.Options{}, sideStore)
	m.grow(100).export(mirrored, store)
	copyObjects(t, server, side, "/checkpoints/")
	if done, _ := m.restore(store, ""); done.Checkpoint.Size != 0 || len(done.Branches) != 2 || !errors.Is(done.Branches[1].Err, export.ErrNoMirror) {
		t.Errorf("%+v", done)
	}
}

func TestHiddenPiecesAreFound(t *testing.T) {
	m := newMachine(t, 200)
	server, store := newBucket(t)
	m.export(mirrored, store)
	for _, key := range server.Keys("/pieces/") {
		server.Put(key, []byte("junk"))
	}
	for _, key := range server.Keys("") {
		server.Delete(key)
	}
	m.expectRestores(store, "")
}

func TestFullRunRepairsTheMirror(t *testing.T) {
	m := newMachineWith(t, 900, 4000)
	for what, harm := range map[string]func(dir string) error{
		"piece lost":     func(dir string) error { return os.Remove(firstFile(dir, "pieces/0*")) },
		"piece changed":  func(dir string) error { return os.WriteFile(firstFile(dir, "pieces/0*"), []byte("junk"), 0o600) },
		"list changed":   func(dir string) error { return os.WriteFile(firstFile(dir, "pieces/list-*"), []byte("junk"), 0o600) },
		"manifest junk":  func(dir string) error { return os.WriteFile(firstFile(dir, "manifests/*"), []byte("junk"), 0o600) },
		"all the pieces": func(dir string) error { return os.RemoveAll(firstFile(dir, "pieces")) },
	} {
		t.Run(what, func(t *testing.T) {
			t.Parallel()
			m, dir := *m, t.TempDir()
			m.t = t
			store := folder.New(dir)
			m.export(mirrored, store)
			must.OK(t, harm(dir))
			if done, _ := m.restore(store, ""); done.Checkpoint.Size != 0 || len(done.Branches) != 1 || done.Branches[0].Err == nil {
				t.Fatalf("a damaged mirror gave %+v", done)
			}
			m.export(export.Options{Mirror: true, Full: true}, store)
			m.expectRestores(store, "")
			if notes := m.export(export.Options{Mirror: true, Full: true}, store).Journal.Notes; slices.ContainsFunc(notes, mentionsMirror) {
				t.Errorf("it needed a second repair: %q", notes)
			}
		})
	}
}

func firstFile(dir, pattern string) string {
	return must.Get(filepath.Glob(filepath.Join(dir, "*", pattern)))[0]
}

func TestPlantedObjectsDoNotSteerTheMirror(t *testing.T) {
	m := newMachine(t, 200)
	rehearsal, rehearsalStore := newBucket(t)
	m.export(mirrored, rehearsalStore)
	manifest := rehearsal.Keys("/manifests/")[0]
	// It has the journal's real head, and no pieces.
	hollow, _, _ := strings.Cut(string(content(t, rehearsalStore, manifest)), "piece ")

	server, store := newBucket(t)
	server.Inject(storetest.Faults{NoVersions: true})
	server.Put(manifest, must.Get(strangerFor(m).SignText(t.Context(), hollow)))
	for _, key := range rehearsal.Keys("/pieces/") {
		server.Put(key, []byte("squatter"))
	}
	m.export(mirrored, store)
	m.expectRestores(store, "")

	// With the log's own key it does mislead, until the next full run.
	server.Put(strings.Replace(manifest, ".v1", "0.v1", 1), must.Get(m.signer.SignText(t.Context(), hollow)))
	server.Put(server.Keys("/manifests/")[0], must.Get(m.signer.SignText(t.Context(), hollow)))
	expectNote(t, m.grow(20).export(export.Options{Mirror: true, Full: true}, store).Journal.Notes, "shipped again")
	m.expectRestores(store, "")
}

func TestRestoreWithAnOldTrustFile(t *testing.T) {
	m := newMachine(t, 50)
	store := folder.New(t.TempDir())
	kit := *m.trust
	m.signer = strangerFor(m)
	m.trust.Keys = append(slices.Clone(m.trust.Keys), m.signer.VerifierKey())
	m.export(mirrored, store)
	m.trust = &kit
	if _, err := export.Restore(t.Context(), store, m.trust, filepath.Join(t.TempDir(), "j"), ""); err == nil {
		t.Error("an unknown signer's checkpoint was restored unasked")
	}
	m.expectRestores(store, fmt.Sprint(m.size))
}
