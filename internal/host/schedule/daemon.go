package schedule

import (
	"fmt"
	"regexp"
	"strings"
)

// A Daemon is a command that runs from login on, and is started again if it fails.
type Daemon struct {
	Name    string
	Command []string // an absolute path and its arguments
	Path    string   // its $PATH
}

// pathNote goes above the line that sets a daemon's $PATH.
const pathNote = "sp setup rewrites the next line"

// WithoutPath returns a unit or an agent less the $PATH that was written into it,
// which is the one part that depends on the shell.
func WithoutPath(text string) string {
	return regexp.MustCompile(`(?m)^.*`+pathNote+`.*\n.*\n`).ReplaceAllString(text, "")
}

// job lends a daemon the checks and the quoting of a job.
func (d Daemon) job() Job { return Job{Name: d.Name, Every: MinEvery, Command: d.Command} }

// SystemdPath returns where the user's manager looks for the unit.
func (d Daemon) SystemdPath() (string, error) { return systemd{}.unitPath(d.Name + ".service") }

// SystemdUnit returns a user service. It asks for no sandbox: in a user
// service that means a user namespace, from which other processes' executables
// cannot be read.
func (d Daemon) SystemdUnit() (string, error) {
	if err := d.job().check(); err != nil {
		return "", err
	}
	_, start, _ := strings.Cut(systemd{}.service(d.job()), "\nExecStart=")
	return fmt.Sprintf(`[Unit]
Description=Spoor's broker
StartLimitIntervalSec=10min
StartLimitBurst=10

[Service]
# %s
Environment=%s
ExecStart=%sRestart=on-failure
RestartSec=5
UMask=0077
LimitCORE=0
NoNewPrivileges=yes

[Install]
WantedBy=default.target
`, pathNote, systemdWord("PATH="+d.Path), start), nil
}

// LaunchdPath returns where launchd looks for the agent.
func (d Daemon) LaunchdPath() (string, error) {
	agent, _, err := launchd{}.paths(d.Name)
	return agent, err
}

// LaunchdAgent returns a property list.
func (d Daemon) LaunchdAgent() (string, error) {
	if err := d.job().check(); err != nil {
		return "", err
	}
	_, log, err := launchd{}.paths(d.Name)
	var arguments string
	for _, word := range d.Command {
		arguments += "\n\t\t<string>" + xmlText(word) + "</string>"
	}
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
	<key>Label</key><string>%s</string>
	<key>ProgramArguments</key>
	<array>%s
	</array>
	<!-- %s -->
	<key>EnvironmentVariables</key><dict><key>PATH</key><string>%s</string></dict>
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>StandardErrorPath</key><string>%s</string>
</dict>
</plist>
`, launchd{}.label(d.Name), arguments, pathNote, xmlText(d.Path), xmlText(log)), err
}
