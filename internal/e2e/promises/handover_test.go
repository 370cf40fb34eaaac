//go:build unix

package promises_test

import (
	"encoding/json"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func (o *observer) handOver() {
	o.json("audit snapshot", "done", "-o", "snapshot.zip")
	o.json("audit snapshot", "damaged", "damaged", "-o", "damaged.zip")
	o.json("audit snapshot", "no journal", "empty", "-o", "empty.zip")
	o.json("audit verify", "valid archive", "snapshot.zip")
	o.run("audit verify", "reported", "--store", "store", "--policy", "met.policy", "--report", "report.json")
	var report any
	must.OK(o.t, json.Unmarshal([]byte(o.read("report.json")), &report))
	o.fields("json sp audit verify --report", "", report)

	share := func(situation string, args ...string) {
		o.json("audit share", situation, o.withSecret(append(args, "--recipient", o.newRecipient("later.txt"))...)...)
	}
	share("damaged", "--journal", "damaged", "-o", "damaged.keys")
	share("no session", "--until", "2001-01-01", "-o", "none.keys")
	share("done", "-o", "keys")
}
