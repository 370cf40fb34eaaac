package checkpoints_test

import (
	"os"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

var vaultIdentity = must.Get(age.GenerateX25519Identity())

// newRealSite is a site whose home has a vault, so that it can be recovered.
func newRealSite(t *testing.T) *site {
	t.Parallel()
	s := &site{T: t, dir: t.TempDir()}
	s.write("identity", vaultIdentity.String())
	s.sp(0, "init")
	s.write("kit.json", s.read("home/trust.json"))
	return s
}

// sp runs a command of the broker's program, with the vault's secret.
func (s *site) sp(code int, line string, texts ...string) {
	s.Helper()
	cmd := s.command(line + " --identity identity")
	cmd.Path = testbin.Build(s, "cmd/sp")
	expect(s.T, testbin.Run(s, cmd), code, texts...)
}

// record appends events through the real writer. If lost is not negative, the
// writer dies with its head where it began, and so many bytes never reach the disk.
func (s *site) record(home string, events int, lost int64) {
	w := must.Get(chain.Open(chain.Dir(s.path(home)), chain.Options{}))
	head, sealKey := s.read(home+"/journal/head"), s.read(home+"/seal.key")
	sessions := s.glob(home + "/journal/sessions/*")[0]
	before := len(s.read(sessions))
	recorder := must.Get(event.NewRecorder(w, []age.Recipient{vaultIdentity.Recipient()}))
	for range events {
		must.Get(recorder.Record(&event.Event{Type: event.VaultLock, Detail: strings.Repeat("x", 20)}))
	}
	must.OK(s, w.Sync())
	synced := len(s.read(sessions))
	must.OK(s, w.Close())
	if lost >= 0 {
		s.write(home+"/journal/head", head)
		s.write(home+"/seal.key", sealKey)
		must.OK(s, os.Truncate(s.path(sessions), max(int64(before), int64(synced)-lost)))
	}
}
