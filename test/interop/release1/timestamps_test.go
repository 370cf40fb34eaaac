//go:build unix

package release1_test

import (
	"os"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/tsatest"
)

func TestRelease1ReadsWhatCarriesATimestamp(t *testing.T) {
	t.Parallel()
	s, authority := newSite(t), tsatest.New(t)
	s.WriteFile("tsa-ca.pem", string(must.Get(os.ReadFile(authority.RootsFile))))
	s.setUp()
	session := s.work(s.current)
	s.SP = s.release
	s.Must("audit", "export", "--store", "store", "--mirror")

	s.SP = s.current
	s.Must("audit", "export", "--store", "store", "--tsa", authority.URL)
	s.ship(session, "bundle")
	s.Must("audit", "prove", "2", "--store", "store", "--earliest", "-o", "proof")
	for command, file := range map[string]string{"verify": "bundle", "check-proof": "proof"} {
		if out := s.Must("audit", command, file, "--tsa-ca", "tsa-ca.pem").Stdout; !strings.Contains(out, "existed by") {
			t.Fatalf("the %s has no timestamp:\n%s", file, out)
		}
	}

	s.SP = s.release
	s.readAll("bundle")
	s.Must("audit", "check-proof", "proof", "--trust", "trust.json")
	s.Must("audit", "export", "--store", "store", "--mirror", "--full")
}
