//go:build unix

// Package frozen opens a home, a store and a bundle as version 1 wrote them.
// The files in testdata never change. Their keys protect nothing.
package frozen

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

const (
	origin        = "example.com/frozen"
	v1            = "testdata/v1"
	v1Fingerprint = "d9709aa3582929f0811738dd26614920a22da7d07e36bf3f90c04c0a5dd8922b"
	v1Records     = 61
)

var worker = harness.Args{"service": "worker"}

func newIdentity(t *testing.T) *age.X25519Identity {
	identity, err := age.GenerateX25519Identity()
	must.OK(t, err)
	return identity
}

func recipientOf(t *testing.T, identityFile string) string {
	text, err := os.ReadFile(identityFile)
	must.OK(t, err)
	identity, err := age.ParseX25519Identity(strings.TrimSpace(string(text)))
	must.OK(t, err)
	return identity.Recipient().String()
}

func fingerprint(t *testing.T, dir string) string {
	hash := sha256.New()
	must.OK(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		fmt.Fprintf(hash, "%s %x\n", name, sha256.Sum256(data))
		return err
	}))
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// thaw copies the frozen files into a world, with the modes that git drops.
func thaw(t *testing.T) *harness.World {
	w := harness.Bare(t)
	must.OK(t, os.CopyFS(w.Dir, os.DirFS(v1)))
	must.OK(t, fs.WalkDir(os.DirFS(v1), ".", func(name string, entry fs.DirEntry, err error) error {
		must.OK(t, err)
		w.Own(filepath.Join(w.Dir, name))
		if entry.IsDir() {
			return os.Chmod(filepath.Join(w.Dir, name), 0o700)
		}
		return os.Chmod(filepath.Join(w.Dir, name), 0o600)
	}))
	w.Secret = []string{"--passphrase-file", "passphrase"}
	return w
}

func contains(t *testing.T, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in:\n%s", want, text)
		}
	}
}

func expectActions(t *testing.T, jsonLines string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range harness.Rows[struct{ Action, Credential, State string }](t, jsonLines) {
		got = append(got, row.Action+" "+row.Credential+" "+row.State)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

var v1Actions = []string{"status routine completed", "deploy guarded denied", "restart routine indeterminate"}

func TestFilesAreUnchanged(t *testing.T) {
	if got := fingerprint(t, v1); got != v1Fingerprint {
		t.Errorf("%s has changed; a new version gets a new folder", v1)
	}
}

func TestJournalStoreAndBundleOpen(t *testing.T) {
	t.Parallel()
	w := thaw(t)
	trust := []string{"--trust", "home/trust.json"}
	whole := []string{fmt.Sprintf("records: %d\n", v1Records), "chain: valid", fmt.Sprintf("ruled out through sequence %d;", v1Records)}
	contains(t, w.Must(append([]string{"audit", "verify", "--store", "store"}, trust...)...).Stdout, whole...)
	expectActions(t, w.MustWithSecret("audit", "actions", "--json").Stdout, v1Actions...)

	w.Must(append([]string{"audit", "restore", "--store", "store", "--to", "restored"}, trust...)...)
	contains(t, w.Must(append([]string{"audit", "verify", "restored", "--store", "store"}, trust...)...).Stdout, whole...)
	contains(t, w.Must("audit", "checkpoints", "--store", "store").Stdout, origin)

	contains(t, w.Must(append([]string{"audit", "verify", "session.bundle", "--json"}, trust...)...).Stdout, `"valid":true`, `"end_proven":true`)
	expectActions(t, w.Must("audit", "actions", "--json", "--journal", "session.bundle", "--identity", "reader.txt").Stdout, v1Actions[:2]...)
}

func TestHomeCanBeAppendedTo(t *testing.T) {
	t.Parallel()
	w := thaw(t)
	// An identity spares the later steps their scrypt.
	w.MustWithSecret("vault", "passphrase", "--new-identity", w.Identity)
	w.Secret = []string{"--identity", w.Identity}
	contains(t, w.MustWithSecret("credential", "list").Stdout, "routine", "guarded", "build-ssh", "build.example.com")
	contains(t, w.MustWithSecret("catalog", "show").Stdout, "status", "restart", "deploy")

	// The frozen catalog names a port that is gone. The credential must still work.
	w.Service = harness.NewService(t)
	w.WriteFile("ca.pem", w.Service.CA)
	w.Apply(w.Service.Catalog())
	broker := w.Serve()
	w.Unlock()
	if response := w.ApprovedAgent().Call("status", worker); response.State != event.StateCompleted || response.Reason != "" {
		t.Errorf("got %+v", response)
	}
	broker.Stop()

	contains(t, w.Must("audit", "export", "--store", "store", "--mirror", "--full").Stdout, "added the checkpoint")
	contains(t, w.Must("audit", "verify", "--store", "store").Stdout, "chain: valid", "; 0 records lie beyond")
	expectActions(t, w.MustWithSecret("audit", "actions", "--json").Stdout, append(v1Actions, v1Actions[0], v1Actions[0])...)
}

func TestTheStoreCanBeMonitored(t *testing.T) {
	t.Parallel()
	w := thaw(t)
	monitor := []string{"audit", "monitor", "--store", "store", "--state", "state", "--json"}
	mirrored := fmt.Sprintf(`"mirrored_through":%d,`, v1Records)
	contains(t, w.Run(monitor...).Stdout, `"state":"unenrolled"`, mirrored)
	contains(t, w.Run("audit", "enroll", "--store", "store", "--to", "fleet").Stderr, "has shipped no identity")
	contains(t, w.Must(append(monitor, "--trust", "home")...).Stdout, `"state":"ok"`, mirrored)
	contains(t, w.Must("audit", "restore", "--partial", "--store", "store", "--to", "restored").Stdout, fmt.Sprint("1 to ", v1Records))

	w.Must("audit", "export", "--store", "store", "--mirror", "--existing")
	w.Must("audit", "enroll", "--store", "store", "--to", "fleet")
	contains(t, w.Must(append(monitor, "--trust", "fleet")...).Stdout, `"state":"ok"`, `"full":false`)
}
