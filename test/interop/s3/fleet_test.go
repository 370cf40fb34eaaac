package s3_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/s3"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// A machine has a home from "sp init", a real broker, and the job's credentials.
type machine struct {
	*harness.World
	t      *testing.T
	server *server
	origin string
	prefix string // of its objects
}

// work runs the broker once, which adds some records.
func (m *machine) work() {
	broker := m.Serve()
	m.Unlock()
	broker.Stop()
}

func (m *machine) export(code int, flags ...string) (checkpoint string) {
	out := m.Run(append([]string{"audit", "export", "--json"}, flags...)...)
	var report struct{ Stores []struct{ Checkpoint string } }
	if must.OK(m.t, json.Unmarshal([]byte(out.Stdout), &report)); out.Code != code {
		m.t.Fatalf("%s: %+v", m.origin, out)
	}
	return report.Stores[0].Checkpoint
}

func (m *machine) sh(script string) {
	if out, err := m.Command("/bin/sh", "-ec", script).CombinedOutput(); err != nil {
		m.t.Fatalf("%s: %v\n%s", script, err, out)
	}
}

func (m *machine) rollBack() { m.sh("rm -r home; cp -Rp old home") }

// objects has every version under a subfolder, in the order of their names.
func (m *machine) objects(folder string) (all []minio.ObjectInfo) {
	for o := range m.server.admin.ListObjectsIter(m.t.Context(), "audit", minio.ListObjectsOptions{Prefix: m.prefix + folder, Recursive: true, WithVersions: true}) {
		must.OK(m.t, o.Err)
		all = append(all, o)
	}
	return all
}

func (m *machine) erase(objects ...minio.ObjectInfo) {
	for _, o := range objects {
		must.OK(m.t, m.server.admin.RemoveObject(m.t.Context(), "audit", o.Key, minio.RemoveObjectOptions{VersionID: o.VersionID}))
	}
}

func (m *machine) put(key string, content []byte) {
	must.Get(m.server.admin.PutObject(m.t.Context(), "audit", key, strings.NewReader(string(content)), int64(len(content)), minio.PutObjectOptions{SendContentMd5: true}))
}

// The first machines of the fleet each suffer one of these, after the monitor's first pass.
var faults = []struct {
	name, state string
	inject      func(m *machine)
}{
	{"rolled-back", "alarm", func(m *machine) { m.rollBack(); m.export(1) }},
	{"forked", "alarm", func(m *machine) { m.rollBack(); m.work(); m.work(); m.export(1) }},
	{"edited", "alarm", func(m *machine) {
		m.sh(`printf x | dd bs=1 seek=300 conv=notrunc of="$(ls home/journal/sessions/*)"`)
		m.export(1)
	}},
	{"started-afresh", "alarm", func(m *machine) { m.sh("rm -r home"); m.Init("--origin", m.origin); m.export(1) }},
	{"recovered", "rolled-back", func(m *machine) {
		m.rollBack()
		m.MustWithSecret("recover", "--reason", "routine", "--origin", "fleet.example/successor")
		m.export(0, "--mirror")
	}},
	{"forked-in-the-store", "forked", func(m *machine) {
		m.rollBack()
		m.work()
		m.work()
		m.export(0, "--store", "side", "--mirror")
		for _, file := range must.Get(filepath.Glob(filepath.Join(m.Dir, "side", "*", "[cmp]*", "*"))) {
			m.put("spoor"+strings.TrimPrefix(file, filepath.Join(m.Dir, "side")), must.Get(os.ReadFile(file)))
		}
	}},
	{"mirror-deleted", "erased", func(m *machine) { m.erase(append(m.objects("pieces/"), m.objects("manifests/")...)...) }},
	{"piece-lost", "erased", func(m *machine) { m.erase(m.objects("pieces/")[1]) }},
	{"piece-altered", "damaged", func(m *machine) {
		piece := m.objects("pieces/")[1]
		m.erase(piece)
		m.put(piece.Key, make([]byte, piece.Size))
	}},
	{"newest-deleted", "erased", func(m *machine) { m.erase(m.objects("checkpoints/")[0]) }},
	{"log-erased", "erased", func(m *machine) { m.erase(m.objects("")...) }},
	{"put-back", "erased", func(m *machine) { m.erase(m.objects("checkpoints/")[0], m.objects("manifests/")[0]) }},
	{"checkpoint-overwritten", "damaged", func(m *machine) { m.put(m.objects("checkpoints/")[0].Key, []byte("junk")) }},
	{"checkpoints-hidden", "damaged", func(m *machine) { m.put(m.prefix+"checkpoints", []byte("x")) }},
	{"behind-delete-markers", "ok", func(m *machine) {
		for _, o := range m.objects("") {
			m.erase(minio.ObjectInfo{Key: o.Key})
		}
	}},
	{"key-rotated", "no-verdict", func(m *machine) { m.Must("audit", "key", "rotate"); m.work(); m.export(0, "--mirror") }},
	{"busy", "ok", func(m *machine) { m.work(); m.export(0, "--mirror") }},
	{"mirror-switched-off", "ok", func(m *machine) { m.work(); m.export(0) }},
}

func TestAFleetFromOneCommand(t *testing.T) {
	t.Parallel()
	s := startMinIO(t)
	must.OK(t, s.admin.MakeBucket(t.Context(), "audit", minio.MakeBucketOptions{ObjectLocking: true}))
	jobPolicy, auditorPolicy := documentedPolicies(t)
	_, job := s.role(t, jobPolicy)
	want := map[string]string{}
	var machines []*machine
	for i := range 30 {
		m := &machine{World: harness.Bare(t), t: t, server: s, origin: fmt.Sprintf("fleet.example/machine-%d", i)}
		if i < len(faults) {
			m.origin = "fleet.example/" + faults[i].name
		}
		m.Env = job
		m.Init("--origin", m.origin)
		want[m.origin] = "ok"
		machines = append(machines, m)
		if i == 29 {
			want[m.origin] = "stale"
			exportLongAgo(t, m)
			break
		}
		m.prefix = "spoor/" + strings.Split(m.export(0, "--mirror"), "/")[0] + "/"
		m.sh("cp -Rp home old")
		m.work()
		m.export(0, "--mirror")
	}

	auditor := &home{T: t, dir: t.TempDir()}
	_, auditor.env = s.role(t, auditorPolicy)
	expect := func(code int, flags string) {
		t.Helper()
		got := map[string]string{}
		for _, row := range harness.Rows[struct{ Origin, State string }](t, auditor.run(code, "monitor --json --trust fleet --state state --max-age 3h "+flags)) {
			got[row.Origin] = row.State
		}
		if !maps.Equal(got, want) {
			t.Fatalf("got %v\nwant %v", got, want)
		}
	}
	auditor.run(0, "enroll --to fleet")
	expect(4, "")

	for i, fault := range faults {
		fault.inject(machines[i])
		want[machines[i].origin] = fault.state
	}
	want["fleet.example/successor"] = "unenrolled"
	// Only a full pass fetches old pieces again.
	all := maps.Clone(want)
	want["fleet.example/piece-lost"], want["fleet.example/piece-altered"] = "ok", "ok"
	expect(1, "")
	want = all
	expect(1, "--full")
	expect(1, "")
}

// exportLongAgo is the last run of a job that then died.
func exportLongAgo(t *testing.T, m *machine) {
	must.Get(export.Run(t.Context(), export.Options{
		Journal: os.DirFS(filepath.Join(m.Home, "journal")), Trust: must.Get(trust.Read(m.Home)), Mirror: true,
		Signer: must.Get(checkpoint.ParseKey(must.Get(os.ReadFile(filepath.Join(m.Home, "checkpoint.key"))))),
		Stores: []export.Store{must.Get(s3.New(s3.Config{Bucket: "audit", Prefix: "spoor", Endpoint: m.server.endpoint}))},
		Now:    func() time.Time { return time.Now().Add(-9 * time.Hour) },
	}))
}
