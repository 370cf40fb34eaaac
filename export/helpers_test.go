package export_test

import (
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/verify"
)

func TestMain(m *testing.M) {
	storetest.IsolateAWS()
	os.Exit(m.Run())
}

// A machine has a synthetic journal of small segments, with its keys.
type machine struct {
	t            testing.TB
	dir          string
	segmentBytes int64
	size         uint64
	trust        *checkpoint.Trust
	signer       *checkpoint.Signer
}

func newMachine(t testing.TB, records int) *machine {
	return newMachineWith(t, records, 20_000)
}

func newMachineWith(t testing.TB, records int, segmentBytes int64) *machine {
	m := &machine{t: t, dir: t.TempDir(), segmentBytes: segmentBytes}
	m.grow(records)
	m.trust = must.Get(trust.Read(filepath.Join(m.dir, "trust.json")))
	m.signer = must.Get(checkpoint.ParseKey(must.Get(os.ReadFile(filepath.Join(m.dir, "checkpoint.key")))))
	return m
}

func (m *machine) grow(records int) *machine {
	m.size = must.Get(synth.Write(m.dir, synth.Options{Records: records, SegmentBytes: m.segmentBytes}))
	return m
}

func (m *machine) backup() *machine {
	copied := *m
	copied.dir = m.t.TempDir()
	must.OK(m.t, os.CopyFS(copied.dir, os.DirFS(m.dir)))
	return &copied
}

func (m *machine) journal() string { return filepath.Join(m.dir, "journal") }

func (m *machine) options(opts export.Options, stores ...export.Store) export.Options {
	opts.Trust, opts.Signer, opts.Stores = m.trust, m.signer, stores
	if opts.Journal == nil {
		opts.Journal = os.DirFS(m.journal())
	}
	return opts
}

// try runs an export that may have findings.
func (m *machine) try(opts export.Options, stores ...export.Store) *export.Report {
	m.t.Helper()
	report, err := export.Run(m.t.Context(), m.options(opts, stores...))
	must.OK(m.t, err)
	return report
}

// export runs an export that must succeed.
func (m *machine) export(opts export.Options, stores ...export.Store) *export.Report {
	m.t.Helper()
	report := m.try(opts, stores...)
	expectSuccess(m.t, report)
	return report
}

func expectSuccess(t testing.TB, report *export.Report) {
	t.Helper()
	if !report.Journal.Valid() {
		t.Fatalf("findings: %+v", report.Journal.Findings)
	}
	for _, store := range report.Stores {
		must.OK(t, store.Err)
	}
	must.OK(t, report.Shortfall)
}

func (m *machine) read(policy *checkpoint.Policy, stores ...export.Store) *export.Stored {
	return export.Read(m.t.Context(), stores, m.trust, policy)
}

// restore rebuilds the chosen checkpoint, and returns the folder.
func (m *machine) restore(store export.Store, choice string) (*export.Restoration, string) {
	m.t.Helper()
	dir := filepath.Join(m.t.TempDir(), "journal")
	done, err := export.Restore(m.t.Context(), store, m.trust, dir, choice)
	must.OK(m.t, err)
	return done, dir
}

// expectRestores demands the very bytes of the machine's journal.
func (m *machine) expectRestores(store export.Store, choice string) {
	m.t.Helper()
	done, dir := m.restore(store, choice)
	if done.Checkpoint.Size != m.size {
		m.t.Fatalf("restored %+v, want size %d", done, m.size)
	}
	want := append(must.Get(filepath.Glob(filepath.Join(m.journal(), "*", "*"))), filepath.Join(m.journal(), "head"))
	for _, file := range want {
		name := strings.TrimPrefix(file, m.journal())
		if string(must.Get(os.ReadFile(dir+name))) != string(must.Get(os.ReadFile(file))) {
			m.t.Errorf("%s differs", name)
		}
	}
}

func expectCause(t testing.TB, findings []verify.Finding, want verify.Cause) verify.Finding {
	t.Helper()
	if len(findings) == 0 || findings[0].Cause != want {
		t.Fatalf("findings: %+v, want %s", findings, want)
	}
	return findings[0]
}

func expectNote(t testing.TB, notes []string, want string) {
	t.Helper()
	if !strings.Contains(strings.Join(notes, "\n"), want) {
		t.Errorf("notes: %q, want one with %q", notes, want)
	}
}

func newBucket(t testing.TB) (*storetest.Server, export.Store) {
	server := storetest.NewServer(t)
	return server, server.Store(t)
}

func content(t testing.TB, store export.Store, name string) []byte {
	return must.Get(store.Get(t.Context(), name, "", 8<<20))
}

// copyObjects adds to one bucket what another holds, as an intruder could.
func copyObjects(t testing.TB, to, from *storetest.Server, part string) {
	for _, key := range from.Keys(part) {
		to.Put(key, content(t, from.Store(t), key))
	}
}

// sibling returns a name in the same folder.
func sibling(name, base string) string { return path.Join(path.Dir(name), base) }

var mirrored = export.Options{Mirror: true}
