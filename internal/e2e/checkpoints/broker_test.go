//go:build linux || darwin

package checkpoints_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

func TestBesideABrokerAndAfterAnHonestRestore(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	store, backup := filepath.Join(w.Dir, "store"), filepath.Join(w.Dir, "backup")
	audit := func(code int, line string, texts ...string) {
		t.Helper()
		expect(t, w.Run(append(strings.Fields("audit "+line), "--store", store)...), code, texts...)
	}
	expect(t, testbin.Run(t, w.Command("cp", "-a", w.Home, backup)), 0)

	audit(0, "export --mirror", "added the checkpoint")
	broker := w.Serve()
	audit(0, "export --mirror") // locked
	w.Unlock()
	agent := w.ApprovedAgent()
	for range 3 {
		result := agent.Begin("status", harness.Args{"service": "worker"})
		audit(0, "export --mirror")
		audit(0, "verify")
		result()
	}
	broker.Stop()
	audit(0, "export --mirror --full")

	if err := os.RemoveAll(w.Home); err != nil {
		t.Fatal(err)
	}
	expect(t, testbin.Run(t, w.Command("cp", "-a", backup, w.Home)), 0)
	audit(1, "export --mirror", "rolled-back", "sp recover")
	w.MustWithSecret("recover", "--reason", "restored a backup", "--store", store)
	audit(0, "export --mirror", "added the checkpoint")
	audit(0, "export --mirror --full")
	audit(0, "verify")
	// The old log's job has ended for good, which pages nobody once the rollback is explained.
	audit(1, "checkpoints --max-age 3h", "rolled-back")
	statement := must.Get(filepath.Glob(filepath.Join(store, "*", "identity", "succession-*")))[0]
	w.Must("audit", "acknowledge", filepath.Base(statement), "--trust", filepath.Join(backup, "trust.json"))
	audit(0, "checkpoints --max-age 3h --trust "+backup+" --trust "+w.Home, "retired")
}
