package catalog

import (
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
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

func (c *compiler) addSSH(hosts, commands table) {
	defined, offered := map[string]Entry{}, map[string]bool{}
	eachNamed(commands, func(name string, t table) {
		defined[name] = t.command()
		c.catalog.commands[name] = defined[name].args
	})
	eachNamed(hosts, func(id string, t table) {
		host := t.host(id)
		for _, item := range t.list("commands") {
			name := strings.TrimSpace(item.text)
			if command, ok := defined[name]; ok {
				offered[name] = true
				c.add(item.path, onHost(command, host, ToolSSHExec+":"+id+":"+name, name))
			} else if nearest(name, sortedKeys(defined)) != "" {
				t.fail(item.path, Suggest(name, sortedKeys(defined)), "there is no command %q", name)
			} else {
				t.fail(item.path, "define it under [commands."+name+"]", "there is no command %q", name)
			}
		}
		if t.flag("diagnose", false) {
			c.add(t.path, onHost(diagnose(), host, ToolSSHDiagnose+":"+id, ""))
		} else if !t.has("diagnose") {
			t.need("commands", `["NAME"]`)
		}
	})
	for name := range defined {
		if !offered[name] {
			c.warn(commands.path.with(name), "add it to a host's commands", "no host offers it")
		}
	}
}

// onHost returns the entry for a command on a host.
func onHost(command, host Entry, name, commandID string) *Entry {
	target := *host.SSH
	target.commandID, target.argv = commandID, command.SSH.argv
	command.Name, command.Method, command.SSH = name, "ssh", &target
	command.Credential, command.Host, command.Destination = host.Credential, host.Host, host.Destination
	command.PrivateNetwork, command.PerCall = host.PrivateNetwork, command.PerCall || host.PerCall
	command.settings = maps.Clone(command.settings)
	maps.Copy(command.settings, host.settings)
	return &command
}

func (t table) host(id string) Entry {
	t.only("address", "user", "host_key", "credential", "commands", "diagnose", "approve", "private_network", "description")
	t.need("address", `"HOST:22"`)
	t.need("user", `"NAME"`)
	t.need("host_key", `"ssh-ed25519 …", from /etc/ssh/ssh_host_ed25519_key.pub on the host`)
	t.description()
	host := Entry{
		Credential: t.credential(), PerCall: t.choice("approve", "session", "call") == "call",
		// The pinned key says who answers, wherever the name leads.
		PrivateNetwork: t.flag("private_network", true),
		SSH:            &SSH{User: t.text("user"), HostKeys: t.hostKeys(), hostID: id},
		settings:       map[string]string{},
	}
	if address := t.text("address"); address != "" {
		var err error
		if host.Host, err = endpoint.Normalize(address, endpoint.SSHPort); err != nil {
			t.fail(t.path.with("address"), `write it like "build.example.com:22"`, "%v", err)
		}
	}
	if user := host.SSH.User; user != "" && !userName.MatchString(user) {
		t.fail(t.path.with("user"), "give only the account's name", "%q is not a user name", user)
	}
	host.Destination = "ssh://" + host.SSH.User + "@" + host.Host
	// Offering one more command must not void the approval of the others.
	own := maps.Clone(t.values)
	delete(own, "commands")
	delete(own, "diagnose")
	flatten(host.settings, "host.", own)
	return host
}

func (t table) hostKeys() []ssh.PublicKey {
	const suggestion = "copy the line in /etc/ssh/ssh_host_ed25519_key.pub on the host"
	var keys []ssh.PublicKey
	items := t.list("host_key")
	if list, ok := t.values["host_key"].([]any); ok && len(list) == 0 {
		t.fail(t.path.with("host_key"), suggestion, "is empty")
	}
	for _, item := range items {
		// A line of known_hosts parses too: its host passes for options.
		key, _, _, rest, err := ssh.ParseAuthorizedKey([]byte(strings.TrimSpace(item.text)))
		_, isCertificate := key.(*ssh.Certificate)
		switch {
		case err != nil && strings.HasSuffix(strings.TrimSpace(item.text), " AAAA..."):
			t.warn(item.path, suggestion, "is a placeholder, so every call will be refused")
		case err != nil || isCertificate:
			t.fail(item.path, suggestion, "is not a plain public key")
		case len(rest) > 0:
			t.fail(item.path, "make host_key a list, with one key in each string", "has several lines")
		default:
			keys = append(keys, key)
		}
	}
	return keys
}

func (t table) command() Entry {
	t.only(slices.Concat([]string{"argv"}, behaviourKeys)...)
	t.need("argv", `["program", "--", "{argument}"]`)
	command := t.behaviour(false)
	command.SSH = &SSH{argv: []template{}}
	if list, isList := t.values["argv"].([]any); t.has("argv") && (!isList || len(list) == 0) {
		t.fail(t.path.with("argv"), `write it like ["systemctl", "status", "--", "{service}"]`, "must be a list with one string for each argument")
		return command
	}
	var words []string
	for i, item := range t.list("argv") {
		word := t.template(item.path, item.text, command.args, oneValue)
		switch {
		case strings.ContainsRune(item.text, 0):
			t.fail(item.path, "remove it", "has a NUL character")
		case i == 0 && (!word.isFixed() || item.text == "" || item.text[0] == '-'):
			t.fail(item.path, "write one command for each program", "the program must be a fixed name")
		case word.isFixed():
		case scriptComesNext(words):
			t.fail(item.path, `use "$1" in the script, and add "sh", "{name}" after it`, "a shell would run the argument as code")
		case word[0].text == "-" || word[0].text == "--":
			t.fail(item.path, "list the whole options in the argument's enum", "an argument cannot name an option")
		}
		command.SSH.argv = append(command.SSH.argv, word)
		words = append(words, item.text)
	}
	command.Command = showTemplates(command.SSH.argv)
	if t.has("argv") {
		t.checkUsed(command.args, "argv")
	}
	return command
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

func diagnose() Entry {
	return Entry{
		Description: "Any command, confirmed each time", Command: "{command}",
		Destructive: true, PerCall: true, Timeout: diagnoseTimeout, MaxResult: diagnoseOutput,
		SSH: &SSH{}, settings: map[string]string{},
	}
}
