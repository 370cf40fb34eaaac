//go:build unix

package frozen

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

var write = flag.String("write", "", "make this new `folder` of frozen data, for a new version of a format")

// record runs the story whose files the other tests open. It leaves a crash, a
// denial and an unsettled write in the journal, and two checkpoints in the store.
func record(t *testing.T) *harness.World {
	w := harness.Bare(t)
	withKey := w.Secret
	w.Init("--origin", origin)
	w.Provision()
	w.MustWithSecret("credential", "add", "build-ssh", "--kind", "ssh", "--generate", "--host", "build.example.com")

	broker := w.Serve()
	w.Unlock()
	agent := w.ApprovedAgent()
	denied := agent.Begin("deploy", worker)
	w.Must("deny", w.Cards(1)[0].ID)
	denied()
	agent.CloseInput()
	w.Await(agent.SessionID, "session-end")
	w.Must("audit", "export", "--store", "store", "--mirror")

	release := w.Service.Hold()
	interrupted := w.RawSession()
	interrupted.Send(interrupted.Request("restart", worker))
	w.Approve()
	w.Eventually("the write to arrive", func() bool { return w.Service.Requests() == 2 })
	broker.Kill()
	release()
	w.Serve().Stop()

	reader := w.WriteFile("reader.txt", newIdentity(t).String()+"\n")
	w.Must("audit", "export", "--store", "store", "--mirror")
	w.Must(append([]string{"audit", "bundle", agent.SessionID, "--store", "store", "--recipient", recipientOf(t, reader), "-o", "session.bundle"}, withKey...)...)
	w.MustWithSecret("vault", "passphrase", "--new-passphrase-file", w.WriteFile("passphrase", "frozen test data\n"))
	w.Must("audit", "export", "--store", "store", "--mirror")
	return w
}

func TestWrite(t *testing.T) {
	if *write == "" {
		t.Skip("only with -write")
	}
	w := record(t)
	must.OK(t, os.Mkdir(*write, 0o755))
	for _, dir := range []string{"home", "store"} {
		must.OK(t, os.CopyFS(filepath.Join(*write, dir), os.DirFS(filepath.Join(w.Dir, dir))))
	}
	for _, file := range []string{"passphrase", "reader.txt", "session.bundle"} {
		data, err := os.ReadFile(filepath.Join(w.Dir, file))
		must.OK(t, err)
		must.OK(t, os.WriteFile(filepath.Join(*write, file), data, 0o644))
	}
	t.Log("fingerprint:", fingerprint(t, *write))
}
