// Package sshaction is the kind of action that runs one command on a host whose
// key is pinned.
//
// It reads no configuration and no agent, and asks the server for nothing but
// a session and the command: no terminal, environment or forwarding.
package sshaction

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
)

// The limits of ssh_diagnose, which the catalog cannot raise.
const (
	diagnoseTimeout = 15 * time.Second
	diagnoseOutput  = 16 << 10
	diagnoseCommand = 2048
)

var (
	userName   = regexp.MustCompile(`^[\w.$\\][\w.@$\\+-]*$`)
	shellName  = regexp.MustCompile(`(^|/)(ba|da|z|k|a|c|tc|fi)?sh$`)
	scriptFlag = regexp.MustCompile(`^-[a-zA-Z]*c[a-zA-Z]*$`)
)

var inCommand = catalog.Place{Name: "command"}

// A host is one table under [hosts].
type host struct {
	id, address, user string
	keys              []ssh.PublicKey // none if the file has a placeholder
	credential        string
	perCall           bool
	privateNetwork    bool
	settings          map[string]string
}

// A command is one table under [commands], or what ssh_diagnose allows.
type command struct {
	catalog.Entry
	id   string
	argv []catalog.Template
}

// An action is a command on a host. Only then is its entry complete.
type action struct {
	command
	host *host
}

// A menu is this kind's part of one catalog.
type menu struct {
	commands         map[string]command // whatever hosts offer them
	execs, diagnoses map[string]*action // by the entry's name
}

// New returns the kind.
func New() catalog.Kind { return kind{} }

type kind struct{}

func (kind) Names() (sections, tools []string) {
	return []string{"hosts", "commands"}, []string{ToolExec, ToolDiagnose}
}

func (kind) Describe(top catalog.Table) {
	m := menu{map[string]command{}, map[string]*action{}, map[string]*action{}}
	catalog.EachNamed(top.Table("commands"), func(id string, t catalog.Table) { m.commands[id] = readCommand(id, t) })
	idle := maps.Clone(m.commands)
	catalog.EachNamed(top.Table("hosts"), func(id string, t catalog.Table) {
		h := readHost(id, t)
		for _, item := range t.List("commands") {
			name := strings.TrimSpace(item.Text)
			c, defined := m.commands[name]
			if !defined {
				t.Fail(item.At, m.suggest(name), "there is no command %q", name)
				continue
			}
			delete(idle, name)
			a := h.action(ToolExec+":"+id+":"+name, c)
			m.execs[a.Name] = a
			t.Add(item.At, &a.Entry)
		}
		if t.Flag("diagnose", false) {
			a := h.action(ToolDiagnose+":"+id, anyCommand())
			m.diagnoses[a.Name] = a
			t.Add(t.At(), &a.Entry)
		} else if !t.Has("diagnose") {
			t.Need("commands", `["NAME"]`)
		}
	})
	for name := range idle {
		top.Warn(top.At("commands", name), "add it to a host's commands", "no host offers it")
	}
	top.Offer(catalog.Offer{Tool: execTool(m.execs), Unlisted: len(m.execs) == 0, MaxArgs: catalog.LargestMaxArgs, Bind: m.bindExec})
	top.Offer(catalog.Offer{Tool: diagnoseTool(m.diagnoses), Unlisted: len(m.diagnoses) == 0, MaxArgs: catalog.DefaultMaxArgs, Bind: m.bindDiagnose})
}

func (m menu) suggest(name string) string {
	if defined := catalog.SortedKeys(m.commands); catalog.Nearest(name, defined) != "" {
		return catalog.Suggest(name, defined)
	}
	return "define it under [commands." + name + "]"
}

// action completes a copy of a command's entry with all that the host decides.
func (h *host) action(name string, c command) *action {
	c.Name, c.Method, c.Destination = name, "ssh", "ssh://"+h.user+"@"+h.address
	c.Credential, c.Host, c.Trust = h.credential, h.address, h.trust()
	c.Accepts = func(kind credential.Kind) bool { return kind == credential.SSH }
	if len(h.keys) == 0 {
		c.Unusable = fmt.Errorf("the host_key of %s is a placeholder", h.address)
	}
	c.PerCall = c.PerCall || h.perCall
	c.Returns = []string{"exit_status", "stdout", "stderr"}
	c.Gets, c.Limits = c.Returns, []string{c.Trust}
	c.Settings = maps.Clone(c.Settings)
	maps.Copy(c.Settings, h.settings)
	return &action{c, h}
}

// trust names the host's keys as ssh-keygen prints them.
func (h *host) trust() string {
	var fingerprints []string
	for _, key := range h.keys {
		fingerprints = append(fingerprints, ssh.FingerprintSHA256(key))
	}
	return "host key " + cmp.Or(strings.Join(fingerprints, " or "), "(none yet)")
}

func readHost(id string, t catalog.Table) *host {
	t.Only("address", "user", "host_key", "credential", "commands", "diagnose", "approve", "private_network", "description")
	t.Need("address", `"HOST:22"`)
	t.Need("user", `"NAME"`)
	t.Need("host_key", `"ssh-ed25519 …", from /etc/ssh/ssh_host_ed25519_key.pub on the host`)
	t.Description() // only for people, but it must be text
	h := &host{
		id: id, credential: t.Credential(), perCall: t.PerCall(), user: t.Text("user"), keys: readHostKeys(t),
		// The pinned key says who answers, wherever the name leads.
		privateNetwork: t.Flag("private_network", true),
		// Offering one more command must not void the approval of the others.
		settings: t.Settings("host.", "commands", "diagnose"),
	}
	if address := t.Text("address"); address != "" {
		var err error
		if h.address, err = endpoint.Normalize(address, endpoint.SSHPort); err != nil {
			t.Fail(t.At("address"), `write it like "build.example.com:22"`, "%v", err)
		}
	}
	if h.user != "" && !userName.MatchString(h.user) {
		t.Fail(t.At("user"), "give only the account's name", "%q is not a user name", h.user)
	}
	return h
}

func readHostKeys(t catalog.Table) []ssh.PublicKey {
	const suggestion = "copy the line in /etc/ssh/ssh_host_ed25519_key.pub on the host"
	var keys []ssh.PublicKey
	items := t.List("host_key")
	if list, ok := t.Values["host_key"].([]any); ok && len(list) == 0 {
		t.Fail(t.At("host_key"), suggestion, "is empty")
	}
	for _, item := range items {
		// A line of known_hosts parses too: its host passes for options.
		key, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(strings.TrimSpace(item.Text)))
		_, isCertificate := key.(*ssh.Certificate)
		switch {
		case err != nil && strings.HasSuffix(strings.TrimSpace(item.Text), " AAAA..."):
			t.Warn(item.At, suggestion, "is a placeholder, so every call will be refused")
		case err != nil || isCertificate:
			t.Fail(item.At, suggestion, "is not a plain public key")
		case len(rest) > 0:
			t.Fail(item.At, "make host_key a list, with one key in each string", "has several lines")
		default:
			keys = append(keys, key)
		}
	}
	return keys
}

func readCommand(id string, t catalog.Table) command {
	t.Only(slices.Concat([]string{"argv"}, catalog.BehaviourKeys)...)
	t.Need("argv", `["program", "--", "{argument}"]`)
	c := command{Entry: t.Behaviour(false), id: id}
	if list, isList := t.Values["argv"].([]any); t.Has("argv") && (!isList || len(list) == 0) {
		t.Fail(t.At("argv"), `write it like ["systemctl", "status", "--", "{service}"]`, "must be a list with one string for each argument")
		return c
	}
	var words []string
	for i, item := range t.List("argv") {
		word := t.Template(item.At, item.Text, c.Args, inCommand)
		switch {
		case strings.ContainsRune(item.Text, 0):
			t.Fail(item.At, "remove it", "has a NUL character")
		case i == 0 && (!word.IsFixed() || item.Text == "" || item.Text[0] == '-'):
			t.Fail(item.At, "write one command for each program", "the program must be a fixed name")
		case word.IsFixed():
		case scriptComesNext(words):
			t.Fail(item.At, `use "$1" in the script, and add "sh", "{name}" after it`, "a shell would run the argument as code")
		case word[0].Text == "-" || word[0].Text == "--":
			t.Fail(item.At, "list the whole options in the argument's enum", "an argument cannot name an option")
		}
		c.argv = append(c.argv, word)
		words = append(words, item.Text)
	}
	c.Command = showTemplates(c.argv)
	if t.Has("argv") {
		t.CheckUsed(c.Args, "argv")
	}
	return c
}

// scriptComesNext reports whether words end with a shell and its options, -c among them.
func scriptComesNext(words []string) bool {
	for i := len(words) - 1; i > 0; i-- {
		if scriptFlag.MatchString(words[i]) {
			return slices.ContainsFunc(words[:i], shellName.MatchString)
		}
		// "-o pipefail" is an option of two words.
		isOption := strings.HasPrefix(words[i], "-") || strings.HasPrefix(words[i-1], "-") && strings.HasSuffix(words[i-1], "o")
		if !isOption {
			break
		}
	}
	return false
}

// anyCommand is what ssh_diagnose allows.
func anyCommand() command {
	return command{Entry: catalog.Entry{
		Description: "Any command, confirmed each time", Command: "{command}",
		Args:        catalog.Arguments{"command": {Schema: diagnoseSchema(), Places: []string{inCommand.Name}}},
		Destructive: true, PerCall: true, Timeout: diagnoseTimeout, MaxResult: diagnoseOutput, Settings: map[string]string{},
	}}
}
