package journal_test

import (
	"errors"
	"os"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/broker/journal"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// A command that changes the vault with no broker saves it only after such a commit.
func TestCommitFailsInAJournalThatWasReplaced(t *testing.T) {
	h := home.Home(t.TempDir())
	must.OK(t, must.Get(chain.Create(h.Disk(), "test/journal", "", chain.Options{})).Close())
	j := must.Get(journal.Open(t.Context(), h, func() {}))
	must.OK(t, j.SetRecipients([]string{must.Get(age.GenerateX25519Identity()).Recipient().String()}))
	must.OK(t, j.Sync())
	must.OK(t, os.Rename(h.Journal(), h.Path("old")))
	must.OK(t, os.CopyFS(h.Journal(), os.DirFS(h.Path("old"))))
	for _, err := range []error{j.Commit(&event.Event{Type: event.Change}), j.Close()} {
		if _, displaced := errors.AsType[*chain.DisplacedError](err); !displaced || !strings.Contains(hint.Of(err), h.Path("rescued")) {
			t.Errorf("got %v", err)
		}
	}
}
