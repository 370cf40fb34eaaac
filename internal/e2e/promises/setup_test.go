//go:build unix

package promises_test

import (
	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

const openAPI = `{"openapi": "3.0.0", "info": {"title": "Deploy", "version": "1"}, "paths": {"/services":
	{"get": {"operationId": "list", "summary": "List the services", "responses": {"200": {"description": "ok"}}}}}}`

// unusableHost is valid, and gets a warning: its host key is a placeholder.
const unusableHost = `
[hosts.build]
address = "build.example.com:22"
user = "agent"
host_key = "ssh-ed25519 AAAA..."
credential = "build-ssh"
commands = ["uptime"]

[commands.uptime]
argv = ["uptime"]
`

func (o *observer) newRecipient(identityFile string) string {
	identity, err := age.GenerateX25519Identity()
	must.OK(o.t, err)
	o.WriteFile(identityFile, identity.String()+"\n")
	return identity.Recipient().String()
}

// observeSetup runs the commands that make and change a home.
func observeSetup(o *observer) {
	o.json("doctor", "no home")
	o.run("init", "done", o.Secret...)
	o.run("init", "home exists", o.Secret...)
	o.Provision()
	o.run("kit", "no folder given")
	o.run("kit", "done", o.withSecret("-o", "kit", "--kit-passphrase-file", o.WriteFile("kit-passphrase", "protects nothing at all\n"))...)
	for _, client := range []string{"claude-code", "claude-desktop", "codex", "cursor", "gemini", "vscode", "systemd", "launchd"} {
		o.run("setup", "prints for "+client, client, "--file", "settings")
	}
	o.run("setup", "unknown client", "unknown")

	o.run("credential add", "done", o.withSecret("build-ssh", "--kind", "ssh", "--generate", "--host", "build.example.com")...)
	o.run("credential add", "id exists", o.withSecret("build-ssh", "--kind", "ssh", "--generate")...)
	o.run("credential rotate", "done", o.withSecret("build-ssh", "--generate")...)
	o.run("credential rotate", "unknown id", o.withSecret("unknown", "--generate")...)
	o.json("credential list", "done")
	o.run("credential remove", "done", o.withSecret("build-ssh")...)
	o.run("credential remove", "unknown id", o.withSecret("build-ssh")...)

	valid := o.WriteFile("valid.toml", o.Service.Catalog()+unusableHost)
	mistaken := o.WriteFile("mistaken.toml", "[actions.status]\nmethd = 'GET'\n")
	o.json("catalog check", "warnings", valid)
	o.json("catalog check", "mistakes", mistaken)
	o.run("catalog apply", "done", o.withSecret(valid)...)
	o.run("catalog apply", "mistakes", o.withSecret(mistaken)...)
	o.json("catalog show", "done")
	o.json("catalog import", "done", o.WriteFile("openapi.json", openAPI))
	o.run("catalog import", "no file", "missing.json")

	auditor := o.newRecipient("auditor.txt")
	o.run("vault recipient add", "done", o.withSecret(auditor)...)
	o.json("vault recipient list", "done", o.Secret...)
	o.run("vault recipient list", "wrong secret", "--identity", "auditor.txt")
	o.run("vault recipient remove", "done", o.withSecret(auditor)...)
	o.json("doctor", "healthy")
	o.run("vault repair", "done", o.Secret...)
	o.run("vault passphrase", "done", o.withSecret("--new-identity", "auditor.txt")...)
	o.run("vault audit-passphrase", "done", "--identity", "auditor.txt", "--new-identity", o.Identity)

	key := o.first(o.json("audit key show", "done"), "verifier_key")
	o.run("audit key show", "no key", "--key", "missing.key")
	o.json("audit key rotate", "done")
	o.json("audit key add", "listed already", key)
	o.json("audit key list", "done")
}
