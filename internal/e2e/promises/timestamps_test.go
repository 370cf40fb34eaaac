//go:build unix

package promises_test

import (
	"net/http"
	"os"
	"time"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/tsatest"
)

// timestamps has a store of its own, and an authority whose clock is behind.
func (o *observer) timestamps(session string) {
	authority := tsatest.New(o.t)
	roots := o.WriteFile("tsa-ca.pem", string(must.Get(os.ReadFile(authority.RootsFile))))
	export := []string{"--store", "stamped", "--tsa", authority.URL}
	authority.Inject(tsatest.Faults{Status: http.StatusForbidden})
	o.json("audit export", "no timestamp", export...)
	o.json("audit prove", "no timestamp", "2", "--store", "stamped", "--earliest")
	o.json("audit check-proof", "no timestamp", "proof", "--tsa-ca", roots)

	authority.Inject(tsatest.Faults{Time: time.Now().Add(-time.Hour)})
	o.json("audit export", "timestamped", export...)
	o.json("audit verify", "timestamped", "--store", "stamped", "--tsa-ca", roots)
	o.json("audit prove", "earliest", "2", "--store", "stamped", "--earliest", "-o", "stamped.proof")
	o.json("audit check-proof", "timestamped", "stamped.proof", "--tsa-ca", roots)

	o.sh("cp -Rp backup branch; cp -Rp stamped branched")
	o.MustWithSecret("credential", "remove", "guarded", "--home", "branch")
	o.Must("audit", "export", "branch", "--store", "other-branch")
	o.sh("cp -Rp other-branch/. branched")
	name := o.sh("cd stamped; echo */checkpoints/*")
	o.json("audit prove", "on a branch", "2", "--store", "branched", "--checkpoint", name)
	o.json("audit bundle", "on a branch", o.withSecret(session, "--store", "branched", "--checkpoint", name, "--recipient", o.newRecipient("branch.txt"), "-o", "branch.bundle")...)
	o.json("audit verify", "bundle in the store", "branch.bundle", "--store", "stamped", "--tsa-ca", roots)
	o.json("audit verify", "bundle not in the store", "branch.bundle", "--store", "other-branch")
}
