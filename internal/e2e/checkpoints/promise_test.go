package checkpoints_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

var histories = flag.Int("histories", 24, "how many random histories to try")

// A history is one machine and a bucket that never loses a version, with what
// is true of them.
type history struct {
	*site
	rand   *rand.Rand
	server *storetest.Server
	steps  []string

	backups  []string         // copies of the home, of the present log
	exported [][]chain.Digest // the records under each export of the present log
	spoiled  bool             // the store has an object that is a finding by itself
	innocent bool             // nothing was ever rolled back or spoiled
}

// No journal that lacks an exported record is called valid, and no history
// without damage or a rollback raises an alarm.
func TestTheWholePromise(t *testing.T) {
	for seed := range uint64(*histories) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			h := &history{site: newRealSite(t), rand: rand.New(rand.NewPCG(seed, 12)), server: storetest.NewServer(t), innocent: true}
			h.server.Inject(storetest.Faults{HideBelowObjects: true})
			h.env = []string{"SPOOR_STORE=" + h.server.StoreURL()}
			steps := []func() string{h.append, h.append, h.crash, h.export, h.export, h.export, h.interruptExport, h.backUp, h.backUp, h.litter, h.recover, h.watch, h.watch}
			if seed%4 != 0 {
				steps = append(steps, h.rollBack, h.rollBack, h.rollBack, h.exportElsewhere, h.hide, h.spoil)
			}
			h.steps = append(h.steps, h.backUp())
			for range 16 {
				h.steps = append(h.steps, steps[h.rand.IntN(len(steps))]())
				h.check("home", testbin.Run(t, h.command("verify --trust kit.json")))
			}
			h.watch()
		})
	}
}

// watch is the auditor, who has only the store. A finding would stay.
func (h *history) watch() string {
	for _, line := range []string{"checkpoints", "monitor --state state"} {
		if out := testbin.Run(h, h.command(line+" --trust kit.json")); h.innocent && out.Code == 1 {
			h.Fatalf("after %q: %+v", h.steps, out)
		}
	}
	return "watch"
}

// digests reads the journal with no help from the verifier. It has one file.
func (h *history) digests(home string) (all []chain.Digest) {
	content := h.read(h.glob(home + "/journal/sessions/*")[0])
	scanner := chain.NewScanner(strings.NewReader(content), chain.SegmentHeaderBytes, int64(len(content)), 0)
	for r := scanner.Peek(); r != nil; r = scanner.Peek() {
		all = append(all, r.Digest())
		scanner.Skip(r)
	}
	return all
}

func (h *history) lacksAnExportedRecord(home string) bool {
	have := h.digests(home)
	return slices.ContainsFunc(h.exported, func(records []chain.Digest) bool {
		return len(records) > len(have) || !slices.Equal(records, have[:len(records)])
	})
}

func (h *history) check(home string, out testbin.Output) {
	h.Helper()
	lacks := h.lacksAnExportedRecord(home)
	if lacks && out.Code != 1 || !lacks && !h.spoiled && out.Code == 1 || out.Code == 2 {
		h.Fatalf("after %q, the journal lacks an exported record: %t\n%+v", h.steps, lacks, out)
	}
}

func (h *history) append() string {
	h.record("home", 1+h.rand.IntN(4), -1)
	return "append"
}

func (h *history) crash() string {
	h.record("home", 1+h.rand.IntN(4), h.rand.Int64N(300))
	return "crash"
}

func (h *history) backUp() string {
	h.backups = append(h.backups, fmt.Sprint("backup", len(h.steps)))
	h.copy("home", h.backups[len(h.backups)-1])
	return "back up"
}

// A rollback becomes a fork with the next append.
func (h *history) rollBack() string {
	backup := h.backups[h.rand.IntN(len(h.backups))]
	h.copy(backup, "home")
	h.innocent = false
	return "put back " + backup
}

func (h *history) export() string {
	line := "export --json" + []string{"", " --mirror", " --mirror", " --mirror --full"}[h.rand.IntN(4)]
	out := testbin.Run(h, h.command(line))
	// Only a full run promises to see a fork behind a newer checkpoint.
	if strings.Contains(line, "--full") || h.innocent {
		h.check("home", out)
	}
	h.noteExport(out)
	return line
}

func (h *history) noteExport(out testbin.Output) {
	var report struct{ Size int }
	if must.OK(h, json.Unmarshal([]byte(out.Stdout), &report)); out.Code == 0 {
		h.exported = append(h.exported, h.digests("home")[:report.Size])
	}
}

// ship exports to an empty folder, and adds the objects in some of its subfolders to the bucket.
func (h *history) ship(kinds ...string) {
	must.OK(h, os.RemoveAll(h.path("side")))
	h.noteExport(h.run(0, "export --json --mirror --store side"))
	for _, kind := range kinds {
		for _, name := range h.glob("side/*/" + kind + "/*") {
			h.server.Put(strings.TrimPrefix(name, "side/"), []byte(h.read(name)))
		}
	}
}

func (h *history) interruptExport() string {
	h.ship("pieces", "manifests")
	return "export only the mirror"
}

// Whoever has the machine has its checkpoint key and the job's credentials.
func (h *history) exportElsewhere() string {
	h.ship("pieces", "manifests", "checkpoints")
	return "force an export"
}

func (h *history) anyKey() string {
	keys := append(h.server.Keys(""), "elsewhere/checkpoints/nothing")
	return keys[h.rand.IntN(len(keys))]
}

func (h *history) litter() string {
	key := h.anyKey() + ".0a1b2c3d.partial"
	h.server.Put(key, []byte("half of"))
	return "put " + key
}

func (h *history) hide() string {
	for range 8 {
		h.server.Delete(h.anyKey())
	}
	return "hide behind delete markers"
}

func (h *history) spoil() string {
	key := h.anyKey()
	for range h.rand.IntN(strings.Count(key, "/") + 1) {
		key = path.Dir(key)
	}
	h.server.Put(key, []byte("junk"))
	h.spoiled, h.innocent = true, false
	return "put " + key
}

// After a recovery the auditor gets the new kit, and the old journal is as it was.
func (h *history) recover() string {
	h.sp(0, "recover --reason test")
	retired := slices.Max(h.glob("home/retired/*"))
	h.check(retired, testbin.Run(h, h.command("verify --trust kit.json "+retired)))
	h.write("kit.json", h.read("home/trust.json"))
	h.backups, h.exported, h.spoiled = nil, nil, false
	h.backUp()
	return "recover"
}
