package catalog

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"time"

	"golang.org/x/crypto/ssh"
)

// The names of the SSH tools.
const (
	ToolSSHExec     = "ssh_exec"
	ToolSSHDiagnose = "ssh_diagnose"
)

// A Catalog is a checked [Source]. It is safe for concurrent use.
type Catalog struct {
	entries map[string]*Entry
	// commands has the arguments of each SSH command, whatever hosts offer it.
	commands map[string]arguments
	// Warnings are likely mistakes that do not stop the catalog from working.
	Warnings []Problem
}

// An Entry is one thing that an agent can be allowed to do: an HTTP action, or
// one command on one host.
type Entry struct {
	// Name is an HTTP action's name, ssh_exec:HOST:COMMAND or ssh_diagnose:HOST.
	Name        string
	Description string
	Credential  string
	// Host is the normalized HOST:PORT that the credential goes to.
	Host string
	// Destination is a URL template, or ssh://user@host:port.
	Destination string
	// Method is an HTTP method, or "ssh".
	Method string
	// Command is the template of an SSH command.
	Command string

	ReadOnly, Destructive, Idempotent bool
	// PerCall demands a yes for each call, whatever the credential says.
	PerCall        bool
	PrivateNetwork bool
	Timeout        time.Duration
	// MaxResult bounds the body, or each output, that the agent gets.
	MaxResult int

	// One of these is set.
	HTTP *HTTP
	SSH  *SSH

	args    arguments
	maxArgs int
	// settings is all that the file says about the entry, as JSON by key.
	settings map[string]string
}

// HTTP is what only an HTTP action has.
type HTTP struct {
	Returns Fields
	// Text is true if the agent gets the body as bounded text.
	Text bool
	// CA is the PEM text of the ca_file.
	CA string
	// RedirectHosts is empty unless redirects are followed.
	RedirectHosts []string
	MaxResponse   int

	path                 []template
	query, headers, form []field
	json                 any // with a template for each string
}

// SSH is what only an SSH command has.
type SSH struct {
	User string
	// HostKeys is empty if the file has a placeholder.
	HostKeys []ssh.PublicKey

	hostID, commandID string
	// argv is nil for ssh_diagnose.
	argv []template
}

// Entries returns every entry, by name.
func (c *Catalog) Entries() []*Entry {
	entries := make([]*Entry, 0, len(c.entries))
	for _, name := range sortedKeys(c.entries) {
		entries = append(entries, c.entries[name])
	}
	return entries
}

// Fingerprint changes whenever the entry's definition does, its CA included.
// Comments and layout do not count.
func (e *Entry) Fingerprint() string {
	sum := sha256.Sum256(Encode([]any{e.Name, e.settings}))
	return hex.EncodeToString(sum[:])
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
