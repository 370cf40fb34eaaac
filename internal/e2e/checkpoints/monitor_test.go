package checkpoints_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/internal/testkit/tsatest"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
)

type monitorRow struct {
	Origin, State, Next string
	Size                uint64
	Mirrored            uint64 `json:"mirrored_through"`
	FirstBroken         uint64 `json:"first_broken_sequence"`
	Full                bool
	Findings            []struct{ Cause, File, Acknowledge string }
	Notes               []string
}

var exitOf = map[string]int{"ok": 0, "retired": 0, "no-verdict": 3, "stale": 4, "unenrolled": 4, "alarm": 1, "rolled-back": 1, "forked": 1, "erased": 1, "damaged": 1}

func (s *site) trustOf(name string) *checkpoint.Trust {
	return must.Get(checkpoint.ParseTrust([]byte(s.read(name))))
}

func (s *site) rowsOf(out testbin.Output) map[string]monitorRow {
	rows := map[string]monitorRow{}
	for line := range strings.Lines(out.Stdout) {
		var row monitorRow
		must.OK(s, json.Unmarshal([]byte(line), &row))
		rows[row.Origin] = row
	}
	return rows
}

// watch runs the monitor, and demands a state of the log in kit.json, and its exit code.
func (s *site) watch(want, flags string, texts ...string) monitorRow {
	s.Helper()
	out := s.run(exitOf[want], "monitor --json --trust kit.json "+flags, texts...)
	row := s.rowsOf(out)[s.trustOf("kit.json").Origin]
	if row.State != want || exitOf[want] != 0 && row.Next == "" && want != "no-verdict" {
		s.Fatalf("want %s:\n%s", want, out.Stdout)
	}
	return row
}

func (s *site) remove(pattern string, n int) {
	for _, name := range s.glob(pattern)[:n] {
		must.OK(s, os.RemoveAll(s.path(name)))
	}
}

func (s *site) flip(name string, offset int) {
	content := []byte(s.read(name))
	content[offset] ^= 1
	s.write(name, string(content))
}

// watched has three exports in "store", the home after the first in "old", and the
// store after the first in "last-week".
func watched(t *testing.T) (s *site, size uint64) {
	s = newSite(t)
	s.env = []string{"SPOOR_STORE=store"}
	s.run(0, "export --mirror")
	s.copy("home", "old")
	s.copy("store", "last-week")
	for range 2 {
		size = s.grow("home", 150)
		s.run(0, "export --mirror")
	}
	return s, size
}

func TestEachFaultHasItsState(t *testing.T) {
	forkInto := func(records int) func(*site) {
		return func(s *site) {
			s.copy("last-week", "side")
			s.grow("old", records)
			s.run(0, "export old --mirror --store side")
			for _, name := range s.glob("side/*/*/*") {
				if to := "store" + strings.TrimPrefix(name, "side"); len(s.glob(to)) == 0 {
					s.write(to, s.read(name))
				}
			}
		}
	}
	for name, c := range map[string]struct {
		harm             func(*site)
		afresh, remember string // the states without a memory, and with one
		needsFull        bool
	}{
		"nothing":      {func(*site) {}, "ok", "ok", false},
		"a new export": {func(s *site) { s.grow("home", 300); s.run(0, "export --mirror") }, "ok", "ok", false},
		"a rollback":   {func(s *site) { s.run(1, "export old --mirror") }, "alarm", "alarm", false},
		"a fork":       {func(s *site) { s.grow("old", 500); s.run(1, "export old") }, "alarm", "alarm", false},
		"a short fork": {forkInto(20), "forked", "forked", false},
		"a long fork":  {forkInto(600), "forked", "forked", false},
		"no mirror":    {func(s *site) { s.remove("store/*/pieces", 1); s.remove("store/*/manifests", 1) }, "erased", "erased", false},
		"no mirror, but litter": {func(s *site) {
			s.remove("store/*/pieces", 1)
			s.write(s.glob("store/*/manifests")[0]+"/.DS_Store", "")
			s.remove("store/*/manifests/f*", 3)
		}, "erased", "erased", false},
		"no pieces":     {func(s *site) { s.remove("store/*/pieces", 1) }, "erased", "erased", false},
		"a lost piece":  {func(s *site) { s.remove("store/*/pieces/0*", 1) }, "erased", "erased", true},
		"a changed one": {func(s *site) { s.flip(s.glob("store/*/pieces/0*")[0], 100) }, "damaged", "damaged", true},
		"a changed new piece": {func(s *site) {
			s.grow("home", 300)
			s.run(0, "export --mirror")
			pieces := s.glob("store/*/pieces/0*")
			s.flip(pieces[len(pieces)-1], 40)
		}, "damaged", "damaged", false},
		"a garbled checkpoint": {func(s *site) { s.flip(s.glob("store/*/checkpoints/*")[1], 3) }, "damaged", "damaged", false},
		"a garbled manifest":   {func(s *site) { s.flip(s.glob("store/*/manifests/*")[1], 70) }, "damaged", "damaged", false},
		"a garbled heartbeat":  {func(s *site) { s.write(s.glob("store/*/heartbeats/*")[0], "x") }, "damaged", "damaged", false},
		"a file in the way": {func(s *site) {
			name := s.glob("store/*/heartbeats")[0]
			s.remove(name, 1)
			s.write(name, "")
		}, "damaged", "damaged", false},
		"litter":             {func(s *site) { s.write(s.glob("store/*/checkpoints/*")[0]+".0a1b.partial", "x") }, "ok", "ok", false},
		"a newer format":     {func(s *site) { s.write(s.glob("store/*/checkpoints")[0]+"/x.v2", "x") }, "no-verdict", "no-verdict", false},
		"the newest deleted": {func(s *site) { s.remove("store/*/checkpoints/*", 1) }, "ok", "erased", false},
		"the store put back": {func(s *site) { s.copy("last-week", "store") }, "ok", "erased", false},
		"the log erased":     {func(s *site) { s.remove("store/*", 1) }, "no-verdict", "erased", false},
		"an outage":          {func(s *site) { s.remove("store", 1) }, "no-verdict", "no-verdict", false},
	} {
		t.Run(name, func(t *testing.T) {
			s, size := watched(t)
			if row := s.watch("ok", "--state state", "no memory of 1 of 1 logs"); row.Size != size || row.Mirrored != size || len(row.Notes) > 0 {
				t.Errorf("%+v", row)
			}
			c.harm(s)
			s.watch(c.afresh, "")
			if c.needsFull {
				s.watch("ok", "--state state")
				s.watch(c.remember, "--state state --full")
			}
			for range 2 {
				if row := s.watch(c.remember, "--state state"); name == "a new export" && (row.Full || row.Mirrored != row.Size || row.Size == size) {
					t.Errorf("%+v", row)
				}
			}
		})
	}
}

func TestAChangedPieceNamesItsRecord(t *testing.T) {
	s, _ := watched(t)
	s.flip(s.glob("store/*/pieces/*-actions-0000000000-*")[0], 100)
	s.flip(s.glob("home/journal/actions/*")[0], 100)
	row := s.watch("damaged", "")
	s.run(1, "verify --store last-week", fmt.Sprintf("first broken sequence: %d\n", row.FirstBroken))
	s.run(1, "monitor --trust kit.json", "BROKEN AT", "this part of the mirror was changed", "acknowledge "+row.Findings[0].File+"@")
}

func TestAStateStaysBadUntilItIsAcknowledged(t *testing.T) {
	for name, harm := range map[string]func(*site){
		"erased":  func(s *site) { s.copy("last-week", "store") },
		"alarm":   func(s *site) { s.run(1, "export old") },
		"damaged": func(s *site) { s.flip(s.glob("store/*/pieces/0*")[0], 100) },
	} {
		for _, mended := range []bool{false, true} {
			t.Run(fmt.Sprint(name, mended), func(t *testing.T) {
				s, _ := watched(t)
				s.copy("store", "sound")
				s.watch("ok", "--state state")
				harm(s)
				row := s.watch(name, "--state state --full")
				if mended && name == "alarm" {
					s.run(0, "export") // the machine has its journal back
				} else if mended {
					s.copy("sound", "store")
				}
				s.watch(name, "--state state --full")
				must.OK(t, os.Rename(s.path("store"), s.path("away")))
				s.watch(name, "--state state") // an outage clears nothing
				must.OK(t, os.Rename(s.path("away"), s.path("store")))

				s.run(0, "acknowledge "+row.Findings[0].File) // in the machine's copy
				s.watch(name, "--state state")
				s.write("home/trust.json", s.read("kit.json"))
				s.run(0, "acknowledge --trust kit.json "+row.Findings[0].File)
				s.watch("ok", "--state state")
				size := s.grow("home", 200)
				s.run(0, "export --mirror")
				if row := s.watch("ok", "--state state"); row.Mirrored != size {
					t.Errorf("%+v", row)
				}
				s.watch("ok", "--state state --full")
			})
		}
	}
}

func TestALostStateIsSaid(t *testing.T) {
	s, _ := watched(t)
	s.watch("ok", "--state state")
	s.flip(s.glob("state/*/*.json")[0], 500)
	if row := s.watch("ok", "--state state", "is lost or damaged"); !row.Full {
		t.Errorf("%+v", row)
	}
	s.remove("state/*/*.seen", 1)
	s.watch("ok", "--state state", ".seen is lost")
	// As a killed run leaves it: the names, half a line more, and nothing else.
	seen := s.glob("state/*/*.seen")[0]
	s.write(seen, s.read(seen)+"\ncheckpoints/ffff")
	s.remove("state/*/*.json", 1)
	s.remove("store/*/checkpoints/*", 1)
	s.watch("erased", "--state state", "this object was seen before")
}

func TestALogWithoutAMirror(t *testing.T) {
	s := newSite(t)
	s.env = []string{"SPOOR_STORE=store"}
	s.run(0, "export")
	s.watch("ok", "--state state", "it has no mirror")
	s.grow("home", 20)
	s.run(0, "export --mirror")
	s.watch("ok", "--state state")
	s.copy("home", "old")
	s.grow("home", 20)
	s.run(0, "export")
	s.watch("ok", "--state state", "have no mirror that verifies")

	// The mirror that catches up is of another branch than that checkpoint.
	s.grow("old", 200)
	s.run(0, "export old --mirror --store side")
	s.merge("side", "store")
	s.watch("forked", "--state state")
}

func TestAlarmsAreLeftOncePerFinding(t *testing.T) {
	s, _ := watched(t)
	before := len(s.glob("store/*/*/*"))
	for range 3 {
		s.grow("old", 5)
		s.run(1, "export old --mirror", "has an alarm for the auditor")
	}
	s.run(1, "export hmoe --trust kit.json")
	if added := len(s.glob("store/*/*/*")) - before; added != 1 {
		t.Errorf("%d objects were added", added)
	}
	s.flip(s.glob("home/journal/actions/*")[0], 100)
	s.run(1, "export --full")
	if row := s.watch("alarm", ""); len(row.Findings) != 2 {
		t.Errorf("%+v", row)
	}
}

func TestStaleUnenrolledAndRetiredLogs(t *testing.T) {
	s := newRealSite(t)
	s.env = []string{"SPOOR_STORE=store"}
	must.Get(export.Run(t.Context(), export.Options{
		Journal: os.DirFS(s.path("home/journal")), Trust: s.trustOf("kit.json"), Signer: must.Get(checkpoint.ParseKey([]byte(s.read("home/checkpoint.key")))),
		Stores: []export.Store{folder.New(s.path("store"))}, Now: func() time.Time { return time.Now().Add(-5 * time.Hour) },
	}))
	s.watch("ok", "", "No log is stale without --max-age")
	s.watch("stale", "--max-age 3h")

	s.sp(0, "recover --reason routine")
	s.run(0, "export --mirror")
	old, next := s.trustOf("kit.json").Origin, s.trustOf("home/trust.json").Origin
	if rows := s.rowsOf(s.run(4, "monitor --json --trust kit.json --max-age 3h --state state")); rows[old].State != "stale" || rows[next].State != "unenrolled" || rows[next].Mirrored == 0 {
		t.Errorf("%+v", rows)
	}

	s.run(0, "acknowledge planted")
	s.run(0, "export")
	status := s.command("status")
	status.Path = testbin.Build(t, "cmd/sp")
	_, fingerprint, _ := strings.Cut(strings.TrimSpace(testbin.Run(t, status).Stdout), "fingerprint: ")
	s.run(0, "enroll --to fleet "+next, " "+fingerprint+" ", "enrolled  "+old)
	if enrolled := s.trustOf(s.glob("fleet/*")[0]); len(s.glob("fleet/*")) != 1 || len(enrolled.Acknowledged) > 0 {
		t.Errorf("%+v", enrolled)
	}
	for range 2 {
		s.watch("retired", "--trust fleet --max-age 3h --state state")
	}
	s.run(0, "enroll --to fleet --json", `"state":"known"`, `"state":"enrolled"`)
	s.run(3, "enroll --to fleet nobody", "has shipped no identity")
}

func TestALogThatStartedAfreshUnderItsOrigin(t *testing.T) {
	s := newRealSite(t)
	s.env = []string{"SPOOR_STORE=store"}
	s.run(0, "export --mirror")
	s.remove("home", 1)
	s.sp(0, "init --origin "+s.trustOf("kit.json").Origin)
	s.run(1, "export")
	s.watch("alarm", "", "it has started another log under this origin")

	s.run(0, "export --store side")
	for _, name := range s.glob("side/*/identity/*") {
		s.write("store"+strings.TrimPrefix(name, "side"), s.read(name))
	}
	s.watch("forked", "")
	s.run(1, "enroll --to fleet", "two first records")
	s.write("fleet/kit.json", s.read("kit.json"))
	s.run(1, "enroll --to fleet --store side", "it is another log")
	if s.read("fleet/kit.json") != s.read("kit.json") || len(s.glob("fleet/*")) != 1 {
		t.Error("the folder was changed")
	}
}

func TestAPassCostsWhatIsNew(t *testing.T) {
	s, server := newSite(t), storetest.NewServer(t)
	s.env = []string{"SPOOR_STORE=" + server.StoreURL()}
	for range 70 {
		s.grow("home", 10)
		s.run(0, "export --mirror")
	}
	s.watch("ok", "--state state")
	server.Requests()
	s.watch("ok", "--state state")
	if count := server.Requests(); count > 1+8 {
		t.Errorf("%d requests with nothing new", count)
	}
	// Enough to go through several lists of pieces.
	for range 40 {
		size := s.grow("home", 10)
		s.run(0, "export --mirror")
		server.Requests()
		if row := s.watch("ok", "--state state"); row.Full || row.Mirrored != size {
			t.Fatalf("%+v", row)
		}
		if count := server.Requests(); count > 1+16 {
			t.Errorf("%d requests for one export", count)
		}
	}
}

func TestOneLogThatFailsDoesNotStopTheOthers(t *testing.T) {
	s, server := newSite(t), storetest.NewServer(t)
	s.env = []string{"SPOOR_STORE=" + server.StoreURL()}
	s.grow("refused", 10)
	s.run(0, "export refused --mirror")
	refused := path.Dir(path.Dir(server.Keys("/checkpoints/")[0]))
	size := s.grow("home", 20_000) // too large for a light worker
	s.run(0, "export --mirror")
	server.Inject(storetest.Faults{Intercept: func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if strings.Contains(r.URL.Path, refused+"/pieces") {
			storetest.Refuse(w, http.StatusForbidden, "AccessDenied")
		} else {
			serve(w, r)
		}
	}})
	rows := s.rowsOf(s.run(3, "monitor --json --trust kit.json --trust refused/trust.json --state state"))
	if good := rows[s.trustOf("kit.json").Origin]; good.State != "ok" || good.Mirrored != size || rows[s.trustOf("refused/trust.json").Origin].State != "no-verdict" {
		t.Errorf("%+v", rows)
	}
	server.Inject(storetest.Faults{})
	s.run(0, "monitor --trust kit.json --trust refused/trust.json --state state")
}

func TestTheMonitorChecksTimestampsAndWitnesses(t *testing.T) {
	s, authority := newSite(t), tsatest.New(t)
	s.env = []string{"SPOOR_STORE=store"}
	s.write("policy", string(witnesstest.Policy("all", witnesstest.New(t, "first", s.trustOf("kit.json").Keys[0]))))
	size := s.grow("home", 10)
	s.run(0, "export --mirror --tsa "+authority.URL)
	flags := "monitor --trust kit.json --state state --policy policy --tsa-ca " + authority.RootsFile
	s.run(4, flags, "short: ", fmt.Sprint(size, " existed by "))
	s.run(0, "export --policy policy")
	s.run(0, flags+" --json", fmt.Sprint(`"timestamped_through":`, size), `"full":false`)
	s.run(0, "schedule --monitor --every 5m --state state --print cron --tsa-ca "+authority.RootsFile, authority.RootsFile)
	if out := s.run(0, "monitor --trust kit.json --state state --tsa-ca "+tsatest.New(t).RootsFile, "is ignored"); strings.Contains(out.Stdout, "existed by") {
		t.Errorf("another authority's roots gave:\n%s", out.Stdout)
	}
}
