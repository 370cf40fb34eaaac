//go:build unix

package main

import (
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spoor-audit/spoor/internal/ui/term"
)

const withPassphrase = " --passphrase-file passphrase"

func tell(s *stage) {
	service := startService()
	defer service.Close()
	s.say("An HTTPS service at %s demands a token. Give that to Spoor, with two narrow actions.", service.URL)
	s.write("ca.pem", pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: service.Certificate().Raw}))
	s.write("catalog.toml", fmt.Appendf(nil, catalog, service.URL))
	s.write("passphrase", []byte(rand.Text()+"\n"))
	s.write("token", []byte(token+"\n"))
	s.run("sp init"+withPassphrase, 0)
	s.run("sp credential add deploy-read --kind bearer --approve session --secret-file token"+withPassphrase, 0)
	s.run("sp credential add deploy-write --kind bearer --secret-file token"+withPassphrase, 0)
	s.run("sp catalog apply catalog.toml"+withPassphrase, 0)
	s.run("rm token", 0)
	s.run("cp -R home/journal backup", 0)

	session := work(s)

	s.say("Anyone can verify the journals, with no key.")
	s.run("sp audit verify", 0, "records: ", "\nfirst sequence: 1\nlast sequence: ", "\nchain: valid\n")
	s.say("A signed checkpoint goes to a store, which in real use is on another machine.")
	s.run("sp audit export --store store --mirror", 0)
	s.run("sp audit verify --store store", 0, "chain: valid", "rollback: ruled out")

	tamper(s)

	s.say("On another copy, the journal from before the session is put back. By itself, it is whole.")
	s.run("cp -R home rolled-back", 0)
	s.run("rm -r rolled-back/journal", 0)
	s.run("cp -R backup rolled-back/journal", 0)
	s.run("sp audit verify rolled-back", 0, "chain: valid", "rollback: not checked")
	s.say("The store knows better.")
	s.run("sp audit verify rolled-back --store store", 1, "chain: broken", "cause: rolled-back")

	s.say("With the audit identity, an investigator reads what the agent did.")
	s.run("sp audit timeline "+session+" --store store"+withPassphrase, 0, "deployment_status", "remove_service", "denied")
	s.run("sp audit timeline --store store --format html -o timeline.html"+withPassphrase, 0)

	auditFromTheStore(s)
}

func auditFromTheStore(s *stage) {
	s.say("Last, the auditor's side, which has only the store. It enrols the log, and verifies the mirror.")
	const monitor = "sp-audit monitor --store audited --trust fleet --state monitor-state --max-age 3h"
	s.run("cp -R store audited", 0)
	s.run("sp-audit enroll --store audited --to fleet", 0, "enrolled")
	s.run(monitor, 0, " ok ")
	s.say("The job on the rolled-back copy runs once more, and then that home is deleted. The store still tells.")
	s.run("sp audit export rolled-back --store audited --mirror", 1, "has an alarm")
	s.run("rm -r rolled-back", 0)
	s.run(monitor, 1, " alarm ", "the machine's export found rolled-back")
}

// work runs the broker and an agent, and returns the agent's session.
func work(s *stage) string {
	s.say("The broker starts locked, so an MCP client is refused.")
	broker := s.command("sp serve")
	broker.Stdout, broker.Stderr = os.Stdout, os.Stdout
	if s.err == nil {
		fmt.Println(paint.Paint(term.Bold, "$ sp serve &"))
	}
	s.start(broker)
	await(s, "sp status --json", func(status struct{ Running bool }) bool { return status.Running })
	s.run("sp status", 0, "locked")
	agent := startAgent(s)
	agent.ask("deployment_status", "staging", "worker")
	agent.hear(`"state":"denied"`, `"reason":"locked"`)

	s.say("Once the vault is open, its first call raises a card, and waits for a person.")
	s.run("sp unlock"+withPassphrase, 0)
	agent.ask("deployment_status", "staging", "worker")
	card := awaitCard(s, "session")
	s.run("sp pending", 0, card)
	s.run("sp approve "+card+withPassphrase, 0)
	agent.hear(`"state":"completed"`, `"status":200`)

	s.say("That covers reading for this run. The agent gets the contracted fields, and never the token.")
	agent.ask("deployment_status", "production", "billing")
	agent.hear(`"state":"completed"`, `"service":"billing"`)

	s.say("The other credential needs a yes for each call. This one gets a no.")
	agent.ask("remove_service", "production", "billing")
	s.run("sp deny "+awaitCard(s, "call"), 0)
	agent.hear(`"state":"denied"`)

	type liveSession struct {
		ID string `json:"session_id"`
	}
	session := await(s, "sp sessions --json", func(row liveSession) bool { return row.ID != "" })
	s.say("The agent exits, which ends its authority. Then the broker is stopped.")
	agent.quit()
	if s.err == nil {
		s.fail(broker.Process.Signal(syscall.SIGTERM))
		s.wait(broker)
	}
	return session.ID
}

func awaitCard(s *stage, scope string) string {
	type card struct{ ID, Scope string }
	return await(s, "sp pending --json", func(c card) bool { return c.Scope == scope }).ID
}

func tamper(s *stage) {
	type record struct {
		Sequence, Offset, Length int
		Journal, File            string
	}
	seen := 0
	victim := await(s, "sp audit inspect --json", func(r record) bool {
		if r.Journal == "actions" {
			seen++
		}
		return seen == 3
	})
	at := victim.Offset + victim.Length/2
	s.say("On a copy, byte %d of %s is changed. It lies in record %d.", at, victim.File, victim.Sequence)
	s.run("cp -R home/journal tampered", 0)
	if s.err != nil {
		return
	}
	path := filepath.Join("tampered", victim.File)
	data, err := os.ReadFile(path)
	if s.fail(err); err == nil {
		data[at] ^= 1
		s.write(path, data)
	}
	s.run("sp-audit verify tampered", 1, "chain: broken", fmt.Sprintf("first broken sequence: %d\ncause: modified\n", victim.Sequence))
}
