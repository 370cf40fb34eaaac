package checkpoints_test

import (
	"fmt"
	"os"
	"path"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
)

// rolledBack exports twice, and keeps the home as it was at the first in "old".
func (s *site) rolledBack(flags string) (size uint64) {
	s.run(0, "export "+flags)
	s.copy("home", "old")
	size = s.grow("home", 200)
	s.run(0, "export "+flags)
	return size
}

func TestAJobStartsNoHistoryWhereItHasShipped(t *testing.T) {
	s := newSite(t)
	const job = "export-job --store disk/spoor --mirror --full-stamp stamp"
	s.run(0, job, "started a new history")
	s.copy("home", "old")
	s.grow("home", 50)
	if out := s.run(0, job); strings.Contains(out.Stdout, "new history") {
		t.Errorf("a second run says %s", out.Stdout)
	}

	must.OK(t, os.Rename(s.path("disk"), s.path("unmounted")))
	must.OK(t, os.Mkdir(s.path("disk"), 0o700))
	s.copy("old", "home")
	s.run(3, job, "no history of this log", "mount the disk")
	s.run(3, job+" --store second", "store "+s.path("second")+": added the checkpoint")
	s.run(3, "export --existing --store disk/spoor --json", `"valid":false`, `"error":"store `)
	must.OK(t, os.Remove(s.path("stamp.stores"))) // as release 1 left it
	s.run(3, job)
	s.run(3, job)
	if made := s.glob("disk/*"); len(made) > 0 {
		t.Errorf("created %v", made)
	}
	s.run(0, "export --store disk/spoor --json", `"started_history":true`)
	s.run(1, "export --existing --store unmounted/spoor", "rolled-back")
}

func TestAnObjectInThePlaceOfAFolder(t *testing.T) {
	for _, c := range []struct {
		objects  string
		restores bool
	}{
		{"p/LOG/checkpoints", true}, {"p/LOG/manifests", true}, {"p/LOG/pieces", true}, {"p/LOG/heartbeats", true},
		{"p/LOG", true}, {"p", true}, {"p/LOG p/LOG/checkpoints", true}, {"p/LOG/manifests p/LOG/pieces", true},
		{"p p/LOG p/LOG/checkpoints p/LOG/manifests", false},
	} {
		for _, faults := range []storetest.Faults{{HideBelowObjects: true}, {}} {
			t.Run(fmt.Sprint(c.objects, " ", faults.HideBelowObjects), func(t *testing.T) {
				s, server := newSite(t), storetest.NewServer(t)
				server.Inject(faults)
				s.env = []string{"SPOOR_STORE=s3://audit/p?endpoint=" + server.URL}
				size := s.rolledBack("--mirror")
				s.grow("old", 300)
				log := strings.Split(server.Keys("")[0], "/")[1]
				for key := range strings.FieldsSeq(strings.ReplaceAll(c.objects, "LOG", log)) {
					server.Put(key, nil)
				}
				stored := len(server.Keys("/checkpoints/"))

				s.run(1, "verify", "cause: bad-store", "rollback: no verdict")
				s.run(1, "checkpoints", "bad-store")
				s.run(1, "export old --full", "bad-store")
				s.run(1, "export old")
				if len(server.Keys("/checkpoints/")) != stored {
					t.Error("the fork was exported")
				}
				if restored := s.run(1, "restore --to evidence", "bad-store"); c.restores {
					expect(t, restored, 1, fmt.Sprint("restored: sequences 1 to ", size))
					s.run(1, "verify old", "forked")
				}
			})
		}
	}
}

func TestAnObjectInTheWayCanBeAcknowledged(t *testing.T) {
	s, server := newSite(t), storetest.NewServer(t)
	server.Inject(storetest.Faults{HideBelowObjects: true})
	s.env = []string{"SPOOR_STORE=" + server.StoreURL()}
	s.rolledBack("--mirror")
	folder := path.Dir(server.Keys("/checkpoints/")[0])
	server.Put(folder, nil)
	server.Delete(folder) // which does not bring the listing back
	s.run(1, "verify", "location: object "+folder)

	s.run(0, "acknowledge "+folder)
	s.grow("home", 20)
	s.run(0, "export --mirror --existing", "added the checkpoint")
	s.run(0, "verify --trust home", "hidden checkpoints could not be looked for")
	s.run(1, "verify old --trust home", "rolled-back")
}

func TestAFileInThePlaceOfAFolder(t *testing.T) {
	for _, pattern := range []string{"store/*", "store/*/checkpoints", "store/*/pieces"} {
		t.Run(pattern, func(t *testing.T) {
			s := newSite(t)
			s.run(0, "export --store store --mirror")
			folder := s.glob(pattern)[0]
			must.OK(t, os.RemoveAll(s.path(folder)))
			s.write(folder, "")
			for _, line := range []string{"verify", "export", "checkpoints", "restore --to evidence"} {
				s.run(1, line+" --store store", "bad-store")
			}
		})
	}
}

func TestManifestsOutliveDeletedCheckpoints(t *testing.T) {
	s := newSite(t)
	size := s.rolledBack("--store store --mirror")
	s.copy("old", "fork")
	s.grow("fork", 300)
	for range 2 { // the newest, and then the only one left
		must.OK(t, os.Remove(s.path(s.glob("store/*/checkpoints/*")[0])))
		for _, line := range []string{"verify", "export", "export --mirror", "export --full", "export --existing"} {
			s.run(1, line+" old --store store", "cause: rolled-back", fmt.Sprint("a signed manifest covers ", size))
			s.run(1, line+" fork --store store", "cause: forked")
		}
		s.run(1, "verify nowhere --trust kit.json --store store", "cause: rolled-back")
		must.OK(t, os.RemoveAll(s.path("evidence")))
		s.run(0, "restore --store store --to evidence", fmt.Sprint("restored: sequences 1 to ", size), "is not in the store")
	}
	// To the true journal they are an interrupted export.
	s.run(0, "export --store store --mirror --existing", "added the checkpoint")
	s.run(0, "verify --store store")
}

func TestAnAcknowledgedCheckpointTakesItsManifestAlong(t *testing.T) {
	s := newSite(t)
	s.rolledBack("--store store --mirror")
	s.run(0, "acknowledge --trust kit.json "+path.Base(s.glob("store/*/checkpoints/*")[0]))
	s.run(0, "verify old --trust kit.json --store store")
}

func TestServersThatListVersionsDifferently(t *testing.T) {
	s, server := newSite(t), storetest.NewServer(t)
	server.Inject(storetest.Faults{Generations: true, MaxKeys: 1})
	s.env = []string{"SPOOR_STORE=" + server.StoreURL()}
	s.rolledBack("")
	s.run(0, "verify", "rollback: ruled out")
	newest := server.Keys("/checkpoints/")[0]
	server.Delete(newest)
	s.run(1, "verify old", "cause: rolled-back")
	s.run(1, "export old", "cause: rolled-back")

	for _, faults := range []storetest.Faults{{NoVersions: true}, {IgnoreVersions: true}} {
		server.Inject(faults)
		const doubt = "could not be looked for"
		s.run(0, "verify old --json", doubt, `"rollback":false`)
		s.run(0, "export old", doubt)
		if out := s.run(0, "verify old", doubt); strings.Contains(out.Stdout, "ruled out") {
			t.Errorf("with %+v:\n%s", faults, out.Stdout)
		}
	}
}

func TestAnAcknowledgedGarbledCheckpointLeavesItsManifest(t *testing.T) {
	s := newSite(t)
	size := s.rolledBack("--store store --mirror")
	newest := s.glob("store/*/checkpoints/*")[0]
	s.write(newest, "junk")
	s.run(0, "acknowledge --trust kit.json "+path.Base(newest))
	s.run(1, "verify old --trust kit.json --store store", "cause: rolled-back")
	s.run(0, "restore --trust kit.json --store store --to evidence", fmt.Sprint("1 to ", size))
}

func TestManifestsThatRestoreCannotTakeAtTheirWord(t *testing.T) {
	s := newSite(t)
	s.run(0, "export --store store --mirror")
	manifest := s.glob("store/*/manifests/*")[0]
	root := strings.Split(path.Base(manifest), "-")[2]
	s.write(strings.Replace(manifest, root, strings.Repeat("0", len(root)), 1), s.read(manifest))
	s.run(0, "restore --store store --to a", "is not what its name says")

	s.run(0, "key rotate")
	s.grow("home", 20)
	s.run(0, "export --store store --mirror")
	s.remove("store/*/checkpoints/*", 1)
	s.run(3, "restore --store store --trust kit.json --to b", "newer trust file")
}

func TestAFailedRestoreKeepsATrustFileThatWasThere(t *testing.T) {
	s := newSite(t)
	s.write("kit/trust.json", s.read("kit.json"))
	s.run(3, "restore --store typo --trust kit --to kit")
	if s.read("kit/trust.json") != s.read("kit.json") {
		t.Error("it was changed")
	}
}

func TestAnAcknowledgementByHashCoversOneVersion(t *testing.T) {
	s, server := newSite(t), storetest.NewServer(t)
	s.env = []string{"SPOOR_STORE=" + server.StoreURL()}
	s.rolledBack("")
	newest := server.Keys("/checkpoints/")[0]
	server.Put(newest, []byte("junk"))
	const hash = "ef875a1705a5fdac" // of "junk"
	s.run(1, "verify", "its hash is "+hash, "NAME@HASH")
	s.watch("damaged", "--state state", "acknowledge "+newest+"@"+hash)

	s.run(0, "acknowledge --trust kit.json "+newest+"@"+hash)
	s.run(0, "verify --trust kit.json")
	s.watch("ok", "--state state")
	s.run(1, "verify old --trust kit.json", "cause: rolled-back")
	server.Put(newest, []byte("other junk"))
	s.watch("damaged", "--state state")
}
