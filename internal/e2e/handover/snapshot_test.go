//go:build unix

package handover

import (
	"archive/zip"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"sync"
	"testing"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
)

func TestSnapshotHoldsOnlyTheJournalAndTheTrustFile(t *testing.T) {
	inCase(t)
	must.OK(t, os.WriteFile(machine+"/journal/notes.txt", []byte("a secret"), 0o600))
	out := audit(t, 0, "snapshot", machine, "-o", "s.zip", "--json")
	contains(t, out.Stdout, fmt.Sprintf(`"sha256":"%x","verdict":{"valid":true`, sha256.Sum256(must.Get(os.ReadFile("s.zip")))))
	z := must.Get(zip.OpenReader("s.zip"))
	defer z.Close()
	public := regexp.MustCompile(`^(trust\.json|journal/head|journal/(sessions|actions)/\d{20}\.seg)$`)
	for _, f := range z.File {
		if !public.MatchString(f.Name) {
			t.Errorf("it holds %s", f.Name)
		}
	}
	must.Get(z.Open("trust.json"))

	for _, output := range []string{"s.zip", "s.tar", machine + "/journal/s.zip"} {
		audit(t, 2, "snapshot", machine, "-o", output)
	}
	audit(t, 3, "snapshot", "absent", "-o", "none.zip")
	// Without the link this journal would be valid, and behind it lies a key.
	must.OK(t, os.Symlink("../../checkpoint.key", machine+"/journal/actions/00000000000000099999.seg"))
	contains(t, audit(t, 1, "snapshot", machine, "-o", "none.zip").Stderr, "no snapshot was written")
	if _, err := os.Stat("none.zip"); err == nil {
		t.Error("a failed run left a file")
	}
}

func TestSnapshotsBesideAWriterAreValid(t *testing.T) {
	t.Chdir(t.TempDir())
	j := script.New(t, 16<<10)
	stop := make(chan struct{})
	var writer sync.WaitGroup
	defer writer.Wait()
	defer close(stop)
	writer.Go(func() {
		s := j.Connect("ses_busy", "/bin/agent", "agent")
		for i := 0; ; i++ {
			select {
			case <-stop:
				return
			default:
				s.Call(fmt.Sprint("op_", i), script.Request("deploy", "api.example.com"))
				j.Record(event.Event{Type: event.Violation})
			}
			if i%10 == 0 {
				j.Seal()
			}
		}
	})
	for i := range 15 {
		contains(t, audit(t, 0, "snapshot", string(j.Home), "-o", fmt.Sprint(i, ".zip")).Stdout, "chain: valid")
	}
}
