package procid

import (
	"path/filepath"
	"slices"
	"strings"
)

// The kinds of program whose hash says nothing about what they run.
const (
	Shell       = "shell"
	Launcher    = "launcher"
	Interpreter = "interpreter"
)

var kinds = map[string][]string{
	Shell: {
		"sh", "ash", "bash", "dash", "zsh", "ksh", "mksh", "oksh", "csh", "tcsh", "fish", "nu", "elvish",
		"xonsh", "yash", "pwsh", "busybox", "toybox",
	},
	Launcher: {
		"env", "sudo", "doas", "su", "runuser", "setpriv", "timeout", "nohup", "setsid", "xargs", "time",
		"flock", "script", "strace", "coreutils", "make", "tmux", "screen", "sshd", "socat", "npm", "npx",
		"pnpm", "yarn", "bunx", "uv", "uvx", "pipx", "go", "cargo", "mise", "volta", "direnv", "bwrap",
		"firejail", "unshare", "nsenter", "flatpak", "snap", "init", "systemd", "launchd", "tini", "dumb",
		"docker", "catatonit", "disclaimer", "login", "ld",
	},
	Interpreter: {
		"node", "nodejs", "bun", "deno", "electron", "python", "pythonw", "pypy", "ruby", "perl", "php",
		"lua", "luajit", "java", "dotnet", "mono", "tclsh", "expect", "osascript", "emacs", "beam", "julia",
	},
}

// kindOf goes by the file's name up to any version or suffix, as in
// python3.13 or ld-linux-x86-64.so.2. It can only add a warning to a card.
func kindOf(executable string) string {
	name := strings.ToLower(filepath.Base(executable))
	if end := strings.IndexAny(name, "0123456789.- "); end >= 0 {
		name = name[:end]
	}
	for kind, names := range kinds {
		if slices.Contains(names, name) {
			return kind
		}
	}
	return ""
}
