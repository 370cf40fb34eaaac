package export_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func TestHeartbeatsThatShowNoLife(t *testing.T) {
	m := newMachine(t, 50)
	dir := t.TempDir()
	store := folder.New(dir)
	in := func(d time.Duration) export.Options {
		return export.Options{Now: func() time.Time { return time.Now().Add(d) }}
	}
	expectAge := func(trusts []*checkpoint.Trust, want time.Duration) {
		t.Helper()
		logs := must.Get(export.Logs(t.Context(), store, trusts))
		if len(logs) != 1 || logs[0].Origin != m.trust.Origin || logs[0].Newest.Size != m.size || time.Since(logs[0].LastRun).Round(time.Hour) != want {
			t.Fatalf("%+v, want a last run %s ago", logs, want)
		}
	}
	trusted := []*checkpoint.Trust{m.trust}
	m.export(in(-50*time.Hour), store)
	m.export(in(1000*time.Hour), store)
	expectAge(trusted, 50*time.Hour)

	// Someone who can write to the store signs with a key of their own.
	intruder := *m
	intruder.signer = strangerFor(m)
	intruder.trust = &checkpoint.Trust{Origin: m.trust.Origin, FirstDigest: m.trust.FirstDigest, Keys: []string{m.signer.VerifierKey(), intruder.signer.VerifierKey()}}
	intruder.export(in(-2*time.Hour), store)
	expectAge(nil, 2*time.Hour)
	expectAge(trusted, 50*time.Hour)

	// Someone with the real key stored this one long before its time.
	m.export(in(0), store)
	heartbeats := must.Get(filepath.Glob(filepath.Join(dir, "*", "heartbeats", "*")))
	must.OK(t, os.Chtimes(heartbeats[1], time.Time{}, time.Now().Add(-30*time.Hour)))
	expectAge(trusted, 30*time.Hour)
}

func TestTrustedLogThatIsGoneIsListed(t *testing.T) {
	m, gone := newMachine(t, 10), newMachine(t, 10)
	server, store := newBucket(t)
	m.export(export.Options{}, store)
	server.Put("notes/readme.txt", nil)
	for _, key := range server.Keys("") {
		server.Delete(key)
	}
	sizes := map[string]uint64{}
	for _, log := range must.Get(export.Logs(t.Context(), store, []*checkpoint.Trust{gone.trust})) {
		sizes[log.Origin] = log.Newest.Size
	}
	if size, listed := sizes[gone.trust.Origin]; len(sizes) != 2 || sizes[m.trust.Origin] != m.size || !listed || size != 0 {
		t.Errorf("%v", sizes)
	}
}
