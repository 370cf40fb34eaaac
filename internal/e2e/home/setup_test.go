package home_test

import (
	"context"
	"encoding/json"
	"os"
	"runtime"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/pelletier/go-toml/v2"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

type serverEntry struct {
	Command string
	Args    []string
}

func TestEachClientCanStartWhatSetupWrites(t *testing.T) {
	u := newUser(t).withHome()
	config := ".config/"
	if runtime.GOOS == "darwin" {
		config = "Library/Application Support/"
	}
	for _, c := range []struct{ client, file, section string }{
		{"claude-code", ".claude.json", "mcpServers"},
		{"claude-desktop", config + "Claude/claude_desktop_config.json", "mcpServers"},
		{"codex", ".codex/config.toml", "mcp_servers"},
		{"cursor", ".cursor/mcp.json", "mcpServers"},
		{"gemini", ".gemini/settings.json", "mcpServers"},
		{"vscode", config + "Code/User/mcp.json", "servers"},
	} {
		printed := u.sp(0, "setup", c.client, "--home", "spoor").says(u.path(c.file)).Stdout
		if u.has(c.file) {
			t.Errorf("%s was written without --write", c.file)
		}
		u.sp(0, "setup", c.client, "--write")
		u.sp(0, "setup", c.client, "--write").says("up to date")
		if u.read(c.file) != printed {
			t.Errorf("printed\n%s\nbut wrote\n%s", printed, u.read(c.file))
		}
		var sections map[string]map[string]serverEntry
		if json.Unmarshal([]byte(printed), &sections) != nil {
			must.OK(u, toml.Unmarshal([]byte(printed), &sections))
		}
		u.connect(sections[c.section]["spoor"])
	}
}

// connect starts the server as a client that clears the environment does.
func (u *user) connect(entry serverEntry) {
	ctx, cancel := context.WithTimeout(u.Context(), deadline)
	defer cancel()
	cmd := u.world.Command(entry.Command, entry.Args...)
	cmd.Dir, cmd.Env = "/", []string{}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(ctx, &mcp.CommandTransport{Command: cmd}, nil)
	must.OK(u, err)
	defer session.Close()
	_, err = session.ListTools(ctx, nil)
	must.OK(u, err)
}

func TestSetupFollowsEachClientsVariable(t *testing.T) {
	u := newUser(t)
	u.world.Env = []string{"CLAUDE_CONFIG_DIR=a", "CODEX_HOME=b", "GEMINI_CLI_HOME=c", "XDG_CONFIG_HOME=" + u.path("d")}
	for client, file := range map[string]string{
		"claude-code": "a/.claude.json", "codex": "b/config.toml", "gemini": "c/.gemini/settings.json",
		"systemd": "d/systemd/user/work.service", "launchd": "Library/LaunchAgents/io.github.spoor-audit.work.plist",
	} {
		if u.sp(0, "setup", client, "--write", "--name", "work").says("sp init"); !u.has(file) {
			t.Errorf("there is no %s", file)
		}
	}
}

func TestSetupKeepsTheLinkThatItWasStartedBy(t *testing.T) {
	u := newUser(t)
	must.OK(u, os.Symlink(u.world.SP, u.path("sp")))
	cmd := u.world.Command("./sp", "setup", "cursor")
	output{t, testbin.Run(t, cmd)}.says(`"command": "` + u.path("sp"))
}

func TestSetupRefusals(t *testing.T) {
	u := newUser(t)
	u.sp(2, "setup").says("claude-code", "launchd")
	u.sp(2, "setup", "emacs")
	u.sp(2, "setup", "cursor", "--name", "../x")
	u.write("mine.json", "{ broken")
	u.sp(1, "setup", "cursor", "--write", "--file", "mine.json").says("mine.json", "as it was")
}
