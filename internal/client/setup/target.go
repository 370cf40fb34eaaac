// Package setup writes the user-level configuration that starts Spoor: an entry
// for each MCP client, and a service for the broker.
package setup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spoor-audit/spoor/internal/host/schedule"
)

// A Launch says how to start Spoor. Its paths are absolute, because some
// clients clear the environment.
type Launch struct {
	Name    string // of the MCP server or the service
	Program string
	Home    string
}

// A Target is a program that starts Spoor.
type Target struct {
	Name string
	// Path returns the file that the target reads for this user.
	Path func(Launch) (string, error)
	// merge adds the launch to a file's text, which may be empty and has LF
	// line ends. It keeps all else, or fails.
	merge func(text []byte, l Launch) ([]byte, error)
	// Then tells how to put a written file into effect.
	Then func(path string) string
}

// Targets lists every target.
func Targets() []Target {
	return []Target{
		{"claude-code", in("CLAUDE_CONFIG_DIR", "", ".claude.json"), jsonEntry{"mcpServers", true, true}.merge, restart("Claude Code")},
		{"claude-desktop", inAppSupport("Claude/claude_desktop_config.json"), jsonEntry{"mcpServers", false, false}.merge, restart("Claude Desktop")},
		{"codex", in("CODEX_HOME", ".codex", "config.toml"), mergeTOML, restart("Codex")},
		{"cursor", in("", ".cursor", "mcp.json"), jsonEntry{"mcpServers", true, true}.merge, restart("Cursor")},
		{"gemini", in("GEMINI_CLI_HOME", "", ".gemini/settings.json"), jsonEntry{"mcpServers", false, true}.merge, restart("Gemini CLI")},
		{"vscode", inAppSupport("Code/User/mcp.json"), jsonEntry{"servers", true, true}.merge, restart("VS Code")},
		service("systemd", schedule.Daemon.SystemdPath, schedule.Daemon.SystemdUnit, startWithSystemd),
		service("launchd", schedule.Daemon.LaunchdPath, schedule.Daemon.LaunchdAgent, startWithLaunchd),
	}
}

// Find returns the target of this name, or of another usual spelling of it.
func Find(name string) (Target, bool) {
	name = strings.NewReplacer(" ", "-", "_", "-").Replace(strings.ToLower(name))
	name = cmp.Or(map[string]string{"gemini-cli": "gemini", "vs-code": "vscode", "codex-cli": "codex"}[name], name)
	for _, target := range Targets() {
		if target.Name == name {
			return target, true
		}
	}
	return Target{}, false
}

// Text returns a file that holds only Spoor's part.
func (t Target) Text(l Launch) ([]byte, error) {
	if err := l.check(); err != nil {
		return nil, err
	}
	return t.merge(nil, l)
}

// CheckName accepts what every target takes as a name, with no quotes.
func CheckName(name string) error {
	if !regexp.MustCompile(`^[a-z0-9][a-z0-9-]{0,31}$`).MatchString(name) {
		return fmt.Errorf("the name %q must be 1 to 32 lower-case letters, digits and '-'", name)
	}
	return nil
}

func (l Launch) check() error {
	if err := CheckName(l.Name); err != nil {
		return err
	}
	for _, path := range []string{l.Program, l.Home} {
		if strings.ContainsFunc(path, func(r rune) bool { return r < ' ' || r == 0x7f || r == '\uFFFD' }) {
			return fmt.Errorf("the path %q has a character that a configuration file cannot hold", path)
		}
	}
	return nil
}

func (l Launch) shimArgs() []string { return []string{"mcp", "--home", l.Home} }

var errRemote = errors.New("its entry of that name is for a remote server; choose another name with --name")

// in names a file in $variable, or else in a folder of the user's home.
func in(variable, folder, file string) func(Launch) (string, error) {
	return func(Launch) (string, error) {
		if dir := os.Getenv(variable); dir != "" {
			return filepath.Abs(filepath.Join(dir, file))
		}
		user, err := os.UserHomeDir()
		return filepath.Join(user, folder, file), err
	}
}

// inAppSupport names a file where Electron programs keep theirs.
func inAppSupport(file string) func(Launch) (string, error) {
	return func(Launch) (string, error) {
		dir, err := os.UserConfigDir()
		return filepath.Join(dir, file), err
	}
}

func restart(client string) func(string) string {
	return func(string) string { return "restart " + client }
}
