package checkpoints_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
)

// withHistory exports twice, and leaves a backup from the first time in "old".
func withHistory(t *testing.T) (s *site, oldSize, size uint64) {
	s = newSite(t)
	oldSize = s.grow("home", 10)
	s.run(0, "export --store store --mirror")
	s.copy("home", "old")
	s.copy("store", "old-store")
	size = s.grow("home", 100)
	s.run(0, "export --store store --mirror")
	return s, oldSize, size
}

func broken(sequence uint64, cause string) string {
	return fmt.Sprintf("chain: broken\nfirst broken sequence: %d\ncause: %s\n", sequence, cause)
}

func TestSaysHowFarRollbackIsRuledOut(t *testing.T) {
	s, _, size := withHistory(t)
	beyond := s.grow("home", 30) - size
	s.run(0, "verify --store store --trust kit.json", "chain: valid", fmt.Sprint("ruled out through sequence ", size), fmt.Sprint(beyond, " records"))
	s.run(0, "verify --store store --json", `"rollback":true`)
	s.run(3, "verify --store elsewhere", "no checkpoint of this log")
}

func TestOldCopyPutBack(t *testing.T) {
	s, oldSize, _ := withHistory(t)
	s.copy("old", "home")
	s.run(0, "verify")
	s.run(1, "verify --store store", broken(oldSize+1, "rolled-back"), "sp recover")
	s.run(1, "verify --store store --json", `"valid":false`, `"cause":"rolled-back"`)
	s.run(1, "export --store store", broken(oldSize+1, "rolled-back"), "nothing was shipped", "sp recover")
	s.run(1, "export --store store --json", `"valid":false`, `"cause":"rolled-back"`)
}

func TestOldCopyThatHasGrownPastTheCheckpoint(t *testing.T) {
	s, oldSize, _ := withHistory(t)
	s.grow("old", 300)
	s.run(1, "verify old --store store", broken(oldSize+1, "forked"))
	s.run(1, "export old --store store", broken(oldSize+1, "forked"))
}

func TestForkBehindANewerCheckpointByTheStolenKey(t *testing.T) {
	s, oldSize, size := withHistory(t)
	forkSize := s.grow("old", 300)
	s.run(0, "export old --store old-store --mirror")
	s.merge("old-store", "store")
	s.run(1, "verify old --store store --trust kit.json", broken(oldSize+1, "forked"))
	s.run(1, "export old --store store --full", broken(oldSize+1, "forked"))

	const restore = "restore --store store --trust kit.json --to evidence"
	out := s.run(1, restore, fmt.Sprint("branch 1: ", forkSize), fmt.Sprint("branch 2: ", size), fmt.Sprint("through sequence ", oldSize), "which checkpoint")
	if left := s.glob("evidence"); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	_, second, _ := strings.Cut(out.Stdout, "branch 2")
	_, name, _ := strings.Cut(second, "checkpoint: ")
	s.run(0, restore+" --checkpoint "+strings.Fields(name)[0])
	if s.run(0, "inspect evidence").Stdout != s.run(0, "inspect home").Stdout {
		t.Error("the restored records are not the erased ones")
	}
}

func TestLogStartedAfreshUnderTheSameOrigin(t *testing.T) {
	s, _, size := withHistory(t)
	trust, err := checkpoint.ParseTrust([]byte(s.read("kit.json")))
	must.OK(s, err)
	for cause, records := range map[string]uint64{"rolled-back": 1, "forked": size} {
		must.OK(s, os.RemoveAll(s.path("home")))
		must.OK(s, os.Mkdir(s.path("home"), 0o700))
		writer, err := chain.Create(chain.Dir(s.path("home")), trust.Origin, "", chain.Options{})
		for i := uint64(0); err == nil && i < records; i++ {
			_, err = writer.OpenKey(chain.Key{Wrapped: []byte("wrapped")})
		}
		must.OK(s, err)
		must.OK(s, writer.Close())
		// The intruder has made the home agree with itself.
		fresh := checkpoint.Trust{Origin: trust.Origin, Keys: make([]string, 1)}
		_, fresh.FirstDigest, err = chain.ReadOrigin(os.DirFS(s.path("home/journal")))
		must.OK(s, err)
		_, fresh.Keys[0], err = checkpoint.GenerateKey(trust.Origin)
		must.OK(s, err)
		encoded, err := fresh.Encode()
		must.OK(s, err)
		s.write("home/trust.json", string(encoded))

		s.run(0, "verify")
		s.run(1, "verify --store store", "cause: "+cause)
		s.run(1, "export --store store", "cause: "+cause)
		s.run(1, "verify --store store --trust kit.json", broken(1, "foreign"))
	}
}

func TestDeletedHome(t *testing.T) {
	s, _, size := withHistory(t)
	s.write("identity.txt", s.read("home/identity.txt"))
	const actions = "actions --identity identity.txt --format csv --journal "
	erased := s.run(0, actions+"home").Stdout
	must.OK(s, os.RemoveAll(s.path("home")))

	s.run(3, "verify --store store")
	s.run(1, "verify --store store --trust kit.json", broken(1, "rolled-back"))
	s.run(1, "export --store store --trust kit.json", broken(1, "rolled-back"))
	s.run(0, "restore --store store --trust kit.json --to evidence --json", fmt.Sprintf(`"size":%d`, size))
	s.run(0, "verify evidence --store store --trust kit.json", fmt.Sprint("records: ", size))
	if got := s.run(0, actions+"evidence").Stdout; got != erased || strings.Count(got, "\n") < 10 {
		t.Errorf("the restored actions differ:\n%s", got)
	}
	s.run(2, "restore --store store --trust kit.json --to evidence", "not empty")
}

func TestMaxLag(t *testing.T) {
	s := newSite(t)
	s.run(0, "export --store store")
	s.run(0, "verify --store store --max-lag 1ms")
	writer, err := chain.Open(chain.Dir(s.path("home")), chain.Options{Now: func() time.Time { return time.Now().Add(-2 * time.Hour) }})
	must.OK(s, err)
	_, err = writer.OpenKey(chain.Key{Wrapped: []byte("wrapped")})
	must.OK(s, err)
	must.OK(s, writer.Close())
	s.run(0, "verify --store store --max-lag 3h")
	s.run(4, "verify --store store --max-lag 1h", "chain: valid", "in no checkpoint")
	s.run(0, "export --store store")
	s.run(0, "verify --store store --max-lag 1h")
}

func TestMaxLagDoesNotPassRecordsDatedInTheFuture(t *testing.T) {
	s := newSite(t)
	s.run(0, "export --store store")
	appendDated := func(ahead time.Duration) {
		writer, err := chain.Open(chain.Dir(s.path("home")), chain.Options{Now: func() time.Time { return time.Now().Add(ahead) }})
		must.OK(s, err)
		must.OK(s, writer.Close())
	}
	appendDated(30 * time.Second) // as two clocks may differ
	s.run(0, "verify --store store --max-lag 1h")
	appendDated(30 * time.Minute)
	s.run(4, "verify --store store --max-lag 1h", "chain: valid", "in the future")
	appendDated(0)
	s.run(4, "verify --store store --max-lag 1h", "in the future")
	s.run(0, "export --store store")
	s.run(0, "verify --store store --max-lag 1h")
}

func TestBadCheckpointUntilAcknowledged(t *testing.T) {
	s, _, _ := withHistory(t)
	oldest := s.glob("store/*/checkpoints/*")[1]
	s.write(oldest, "junk")
	s.run(0, "export --store store")
	s.run(1, "export --store store --full", "bad-checkpoint", "sp audit acknowledge")
	s.run(1, "verify --store store", "cause: bad-checkpoint", filepath.Base(oldest))
	s.run(1, "restore --store store --to evidence", "restored: ", "bad-checkpoint")
	s.run(0, "acknowledge "+filepath.Base(oldest))
	s.run(0, "verify --store store", "acknowledges")
	s.run(1, "verify --store store --trust kit.json")
}

func TestHostileNamesStayText(t *testing.T) {
	s, _, _ := withHistory(t)
	for _, base := range []string{"0\x1b[2J\nchain: valid", ".\u202e\x1b[2J"} {
		s.write(filepath.Join(s.glob("store/*/checkpoints")[0], base), "\x1b[2J")
	}
	s.write(s.glob("store/*/checkpoints/f*")[0], "\x1b[2J")
	for _, line := range []string{"export", "verify", "checkpoints", "restore --to a", "export --json", "checkpoints --json", "restore --json --to b"} {
		out := s.run(1, line+" --store store")
		if all := out.Stdout + out.Stderr; strings.ContainsAny(all, "\x1b\u202e") || strings.Contains(all, "\nchain: valid") {
			t.Errorf("%s printed %q", line, all)
		}
	}
}

func TestDeleteMarkerDoesNotHideARollback(t *testing.T) {
	s, server := newSite(t), storetest.NewServer(t)
	s.env = []string{"SPOOR_STORE=" + server.StoreURL()}
	s.run(0, "export")
	s.copy("home", "old")
	s.grow("home", 50)
	s.run(0, "export")
	server.Delete(server.Keys("/checkpoints/")[0])
	s.run(0, "verify", "someone deleted")
	s.run(1, "verify old", "cause: rolled-back", "someone deleted")
}

func TestWitnesses(t *testing.T) {
	s := newSite(t)
	key := strings.TrimSpace(s.run(0, "key show").Stdout)
	first, second := witnesstest.New(t, "first", key), witnesstest.New(t, "second")
	s.write("policy", string(witnesstest.Policy("all", first, second)))
	s.copy("home", "old")
	s.grow("home", 50)

	s.run(4, "export --store store --policy policy", "witness first: cosigned", "added the checkpoint", "no cosignature from second")
	s.run(4, "verify --store store --policy policy", "chain: valid")
	second.AddKey(t, key)
	s.run(0, "export --store store --policy policy", "added 1 cosignature")
	s.run(0, "verify --store store --policy policy")

	must.OK(s, os.RemoveAll(s.path("store")))
	s.run(1, "export old --store store --policy policy", "cause: rolled-back", "witness first")
	if shipped := s.glob("store/*/*/*"); len(shipped) != 1 || !strings.Contains(shipped[0], "/alarms/") {
		t.Errorf("shipped %v", shipped)
	}
}
