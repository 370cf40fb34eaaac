//go:build unix

package promises_test

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
)

// fakeCrontab keeps the table in the world's folder.
const fakeCrontab = `#!/bin/sh
if [ "$1" = - ]; then cat >"$HOME/crontab"; else cat "$HOME/crontab"; fi
`

// observeAudit takes one log through each exit code of the audit commands.
// Each step uses the files that the steps before it left.
func observeAudit(o *observer) {
	o.Init()
	o.Provision()
	o.sh("cp -Rp home backup; mkdir empty")
	broker := o.Serve()
	o.Unlock()
	session := o.ApprovedAgent().SessionID
	broker.Stop()

	o.exports()
	o.sh("cp -Rp home damaged")
	records := o.json("audit inspect", "valid")
	o.damage("damaged/journal", records[len(records)/2])
	o.verdicts()
	o.handOver()
	o.proofs()
	o.bundles(session)
	o.timestamps(session)
	o.views()
	o.jobs()
	o.badStores()
	o.succession()
}

// exports leaves a store, a policy that its checkpoint meets and one that it does not.
func (o *observer) exports() {
	key := strings.TrimSpace(o.Must("audit", "key", "show").Stdout)
	up, down := witnesstest.New(o.t, "up", key), witnesstest.New(o.t, "down", key)
	down.Inject(witnesstest.Faults{Status: http.StatusForbidden})
	o.WriteFile("met.policy", string(witnesstest.Policy("all", up)))
	o.WriteFile("unmet.policy", string(witnesstest.Policy("all", up, down)))
	o.WriteFile("file", "")

	o.json("audit export", "done", "--store", "store", "--mirror", "--policy", "met.policy", "--metrics-file", "export.prom")
	o.metrics("export.prom")
	for command, args := range map[string][]string{"audit export": nil, "audit export-job": {"--full-stamp", "stamp"}} {
		o.json(command, "nothing new", append(args, "--store", "store")...)
		o.json(command, "no quorum", append(args, "--store", "store", "--policy", "unmet.policy")...)
		o.json(command, "one store fails", append(args, "--store", "file/store", "--store", "store")...)
		o.json(command, "rolled back", append(args, "backup", "--store", "store")...)
		o.json(command, "no journal", append(args, "empty", "--store", "store")...)
		o.run(command, "no store given", args...)
	}
}

func (o *observer) verdicts() {
	for situation, path := range map[string]string{"valid": "home", "damaged": "damaged"} {
		text := strings.Split(o.run("audit verify", situation, path), "\n")
		for i, line := range text[:min(len(text), 4)] {
			o.note("text sp audit verify (%s) line %d %s", situation, i+1, strings.TrimRight(line, " 0123456789"))
		}
	}
	o.json("audit verify", "valid", "--store", "store", "--trust", "home/trust.json", "--policy", "met.policy", "--metrics-file", "verify.prom")
	o.metrics("verify.prom")
	o.json("audit verify", "damaged", "damaged")
	o.json("audit verify", "rolled back", "backup", "--store", "store")
	o.json("audit verify", "no journal", "empty")
	o.json("audit verify", "no checkpoint", "--store", "empty")
	o.json("audit verify", "no quorum", "--store", "store", "--policy", "unmet.policy")
	o.json("audit inspect", "damaged", "damaged")
	o.json("audit inspect", "no journal", "empty")
	o.json("audit export", "damaged", "damaged", "--store", "store", "--full")

	o.json("audit checkpoints", "done", "--store", "store", "--trust", "home/trust.json")
	o.json("audit checkpoints", "stale", "--store", "store", "--max-age", "1ns")
	o.json("audit checkpoints", "no checkpoint", "--store", "empty", "--trust", "home/trust.json")
	o.json("audit restore", "done", "--store", "store", "--to", "restored")
	o.json("audit restore", "folder not empty", "--store", "store", "--to", "restored")
	o.json("audit restore", "no checkpoint", "--store", "empty", "--to", "nothing")
}

func (o *observer) proofs() {
	o.json("audit prove", "done", "2", "--store", "store", "-o", "proof")
	o.json("audit prove", "no checkpoint", "2", "--store", "empty")
	o.json("audit check-proof", "valid", "proof", "--trust", "home/trust.json", "--policy", "met.policy")
	o.json("audit check-proof", "no quorum", "proof", "--policy", "unmet.policy")
	o.json("audit check-proof", "no file", "missing")
	o.json("audit check-proof", "changed", o.WriteFile("changed", strings.Replace(o.read("proof"), "index 1\n", "index 2\n", 1)))
}

func (o *observer) bundles(session string) {
	reader := o.newRecipient("reader.txt")
	bundle := func(situation string, args ...string) {
		o.json("audit bundle", situation, o.withSecret(append(args, session, "--recipient", reader, "-o", "bundle")...)...)
	}
	bundle("damaged", "--store", "store", "--journal", "damaged")
	bundle("no checkpoint", "--store", "empty")
	bundle("no quorum", "--store", "store", "--policy", "unmet.policy")
	bundle("done", "--store", "store")
	o.json("audit verify", "valid bundle", "bundle", "--trust", "home/trust.json")
}

func (o *observer) jobs() {
	// The shell writes the program, since a fork of this process could keep it busy.
	o.WriteFile("crontab.sh", fakeCrontab)
	o.sh("cp crontab.sh bin/crontab; chmod +x bin/crontab; : >crontab")
	o.json("audit schedule", "installed", "--scheduler", "cron", "--every", "1h", "--store", "store")
	o.json("audit schedule", "removed", "--scheduler", "cron", "--remove")
	o.json("audit schedule", "no such job", "--scheduler", "cron", "--remove")
	o.json("audit schedule", "rolled back", "backup", "--scheduler", "cron", "--every", "1h", "--store", "store")
	for _, scheduler := range []string{"systemd", "launchd", "cron"} {
		o.run("audit schedule", "prints for "+scheduler, "--print", scheduler, "--every", "1h", "--store", "store")
	}
}

func (o *observer) badStores() {
	o.sh("cp -Rp backup fork")
	o.MustWithSecret("credential", "remove", "guarded", "--home", "fork")
	o.Must("audit", "export", "fork", "--store", "forked", "--mirror")
	o.sh("cp -Rp store/. forked; cp -Rp store junk; cp -Rp store emptied")
	o.json("audit restore", "forked", "--store", "forked", "--to", "nothing")
	o.sh(`find emptied/*/pieces -type f -exec sh -c 'echo junk >"$0"' {} \;`)
	o.json("audit restore", "damaged mirror", "--store", "emptied", "--to", "nothing")
	o.json("audit restore", "damaged mirror, in part", "--store", "emptied", "--to", "part", "--partial")
	o.json("audit monitor", "damaged mirror", "--store", "emptied", "--trust", "home")
	o.json("audit monitor", "no store", "--store", "nowhere", "--trust", "home")

	// So many that a verdict leaves some out.
	checkpoints := o.sh("cd junk; echo */checkpoints")
	name := func(i int) string { return fmt.Sprintf("%s/ffffffffffff0000-%020d-%064d.v1", checkpoints, 0xffff, i) }
	for i := range 120 {
		o.WriteFile("junk/"+name(i), "junk")
	}
	o.json("audit verify", "bad checkpoints", "--store", "junk")
	o.json("audit checkpoints", "bad checkpoints", "--store", "junk")
	o.json("audit restore", "bad checkpoints", "--store", "junk", "--to", "from-junk")
	o.json("audit acknowledge", "done", name(0))
	o.json("audit verify", "bad checkpoints", "--store", "junk")
	o.json("audit export", "bad checkpoints", "--store", "junk", "--full")
	o.json("audit checkpoints", "bad checkpoints", "--store", "junk", "--trust", "home/trust.json")
	o.json("audit restore", "bad checkpoints", "--store", "junk", "--to", "from-junk-again")
}

func (o *observer) succession() {
	o.MustWithSecret("credential", "remove", "guarded")
	o.json("audit verify", "lagging", "--store", "store", "--max-lag", "1ns")
	o.run("recover", "no reason given", o.Secret...)
	o.run("recover", "done", o.withSecret("--reason", "a drill")...)
	o.Must("audit", "export", "--store", "store")
	o.json("audit verify", "successor")
	o.json("audit checkpoints", "retired", "--store", "store")
	o.Must("audit", "export", "--store", "watched", "--mirror")
	o.json("audit monitor", "unenrolled", "--store", "watched")
	o.json("audit enroll", "done", "--store", "watched", "--to", "fleet")
	o.json("audit enroll", "no such log", "--store", "watched", "--to", "fleet", "nobody")
	o.json("audit monitor", "ok", "--store", "watched", "--trust", "fleet", "--state", "state", "--metrics-file", "monitor.prom")
	o.metrics("monitor.prom")
}
