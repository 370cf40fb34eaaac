package checkpoints_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
)

func TestExportSaysWhereItStarted(t *testing.T) {
	s := newSite(t)
	size := s.grow("home", 400)
	s.run(0, "export --store store", "sequences 1 to", "no stored checkpoint", "added the checkpoint")
	out := s.run(0, "export home/journal --store store", fmt.Sprint("segment of the stored checkpoint of size ", size), "has this checkpoint already")
	if strings.Contains(out.Stdout, "sequences 1 to") || out.Stderr != "" {
		t.Errorf("%+v", out)
	}
	s.run(0, "export --store file://"+s.path("store")+" --full", "sequences 1 to", "every stored checkpoint")
}

func TestWrongUsageAndNoVerdict(t *testing.T) {
	s := newSite(t)
	for line, want := range map[string]string{
		"export":                                   "SPOOR_STORE",
		"export --store store --retain 30d":        "needs an S3 store",
		"export --store store --retain 30":         "30d",
		"export --store store --retain-governance": "needs --retain",
		"export --store gs://audit":                "no kind of store",
		"export kit.json --store store":            "is a file",
		"checkpoints --store store --max-age 0":    "above zero",
		"restore --store store":                    "--to",
	} {
		s.run(2, line, want)
	}
	s.run(3, "export typo --store store", "no journal")
	s.run(3, "export --store store --key typo", "checkpoint key", "nothing was shipped")
	s.run(3, "export --store store --policy kit.json", "invalid policy")
	s.run(3, "checkpoints --store store", "has no logs")
	s.run(3, "restore --store store --to evidence", "no checkpoint of this log")
	s.run(0, "export --store store")
	s.run(3, "restore --store store --to evidence", "--mirror")
	s.run(3, "restore --store store --to evidence --checkpoint 5", "no sound checkpoint")
}

func TestOneStoreDownAndMetrics(t *testing.T) {
	s, server := newSite(t), storetest.NewServer(t)
	server.Inject(storetest.Faults{Intercept: func(_ http.ResponseWriter, r *http.Request, _ http.HandlerFunc) { <-r.Context().Done() }})
	s.copy("home", "old")
	size := s.grow("home", 50)
	flags := " --store-timeout 50ms --store " + server.StoreURL() + " --store store --metrics-file metrics"
	expectMetrics := func(lines ...string) {
		t.Helper()
		trimmed := ""
		for line := range strings.Lines(s.read("metrics")) {
			name, _, _ := strings.Cut(line, "{")
			trimmed += name + line[strings.LastIndex(line, "}")+1:]
		}
		for _, line := range lines {
			if !strings.Contains(trimmed, "spoor_export_"+line+"\n") {
				t.Errorf("no %q in:\n%s", line, s.read("metrics"))
			}
		}
	}
	s.run(3, "export"+flags, "did not answer in time", "added the checkpoint")
	expectMetrics("exit_code 3", "store_up 0", "store_up 1", fmt.Sprint("checkpoint_size ", size), "lag_records 0")
	// Damage outranks a store that is down.
	s.run(1, "export old"+flags, "rolled-back")
	expectMetrics("exit_code 1", "findings 1")
	s.run(3, "export --trust typo"+flags)
	expectMetrics("exit_code 3", "success 0")
	s.run(0, "export --store store --metrics-file metrics")
	expectMetrics("success 1")
	s.run(3, "export --store store --metrics-file typo/metrics", "metrics file")
}

func TestProfilePrivateCAAndRetain(t *testing.T) {
	s := newSite(t)
	server, caFile := storetest.NewTLSServer(t)
	server.Inject(storetest.Faults{Intercept: func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if !strings.Contains(r.Header.Get("Authorization"), "=job-key/") || r.Method == http.MethodPut && r.Header.Get("X-Amz-Object-Lock-Mode") != "COMPLIANCE" {
			storetest.Refuse(w, http.StatusForbidden, "AccessDenied")
		} else {
			serve(w, r)
		}
	}})
	s.write(".aws/credentials", "[job]\naws_access_key_id = job-key\naws_secret_access_key = job-secret\n")
	s.env = []string{"AWS_SHARED_CREDENTIALS_FILE=", "SPOOR_STORE=" + server.StoreURL()}
	s.run(3, "export --aws-profile job", "--ca-file")
	s.run(3, "export --ca-file "+caFile, "403")
	s.run(0, "export --mirror --retain 30d --aws-profile job --ca-file "+caFile)
	s.run(0, "verify --aws-profile job --ca-file "+caFile)
}

func TestKilledDuringEachUpload(t *testing.T) {
	s, server := newSite(t), storetest.NewServer(t)
	s.env = []string{"SPOOR_STORE=" + server.StoreURL()}
	s.run(0, "export --mirror")
	for _, kind := range []string{"/pieces/", "/manifests/", "/checkpoints/"} {
		size := s.grow("home", 100)
		arrived, killed := make(chan struct{}), make(chan struct{})
		var once atomic.Bool
		server.Inject(storetest.Faults{Intercept: func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
			if r.Method != http.MethodPut || !strings.Contains(r.URL.Path, kind) || once.Swap(true) {
				serve(w, r)
				return
			}
			serve(httptest.NewRecorder(), r)
			close(arrived)
			<-killed
		}})
		cmd := s.command("export --mirror")
		must.OK(s, cmd.Start())
		exited := make(chan error, 1)
		go func() { exited <- cmd.Wait() }()
		select {
		case <-arrived:
		case err := <-exited:
			t.Fatalf("export ended before it added to %s: %v", kind, err)
		}
		must.OK(s, cmd.Process.Kill())
		<-exited
		close(killed)

		s.run(0, "verify")
		s.run(0, "export --mirror")
		s.run(0, "restore --to evidence", fmt.Sprint("1 to ", size))
		must.OK(s, os.RemoveAll(s.path("evidence")))
	}
}
