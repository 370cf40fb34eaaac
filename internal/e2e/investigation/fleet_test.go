//go:build unix

package investigation

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

const leakedToken = "tok_9f/Kq+2x=="

// writeFleet leaves only the store, the kits and one identity of 30 machines. All
// made the same call, and one was given the token, deep in the answer and escaped.
func writeFleet(t *testing.T, w *harness.World) {
	auditor, scratch := script.New(t, 0), t.TempDir()
	for n := 1; n <= 30; n++ {
		origin := fmt.Sprintf("build-%02d.example", n)
		j := auditor.Sibling(chain.Origin{Name: origin})
		value := "masked"
		if n == 17 {
			value = strings.NewReplacer("/", `\/`, "=", `\u003d`).Replace(leakedToken)
		}
		j.Pass(time.Duration(n)*time.Minute + 3*time.Second)
		s := j.ConnectIn("/home/dev/src/billing", event.NewSessionID(), "/usr/bin/editor", "editor")
		request := script.Request("ci_settings", "ci.example.com")
		s.Record(event.Event{Type: event.Queued, Operation: "op_settings", Request: request})
		s.Approve("ci_settings")
		s.Intend("op_settings", request)
		j.Pass(25 * time.Millisecond)
		others := strings.Repeat(`{"name":"A_SETTING_OF_NO_INTEREST","value":"something that is no secret at all"},`, 40)
		s.Complete("op_settings", `{"variables":[`+others+`{"name":"DEPLOY_TOKEN","value":"`+value+`"}]}`)
		s.End("disconnected")
		j.Close()

		export := exec.Command(testbin.Build(t, "cmd/sp-audit"), "export", "--home", string(j.Home), "--store", filepath.Join(scratch, "fleet"), "--mirror")
		if out := testbin.Run(t, export); out.Code != 0 {
			t.Fatal(out.Stderr)
		}
		kit := filepath.Join(scratch, "kits", origin)
		must.OK(t, os.MkdirAll(kit, 0o755))
		must.OK(t, os.Rename(j.Home.Trust(), filepath.Join(kit, "trust.json")))
		must.OK(t, os.RemoveAll(string(j.Home)))
	}
	must.OK(t, os.CopyFS(w.Dir, os.DirFS(scratch))) // with modes that let the reader in
	w.WriteFile("auditor.key", string(must.Get(os.ReadFile(auditor.Identity))))
	w.WriteFile("leaked.txt", leakedToken+"\n")
}
