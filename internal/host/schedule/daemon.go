package schedule

import (
	"fmt"
	"strings"
)

// A Daemon is a command that runs from login on, and is started again if it fails.
type Daemon struct {
	Name    string
	Command []string // an absolute path and its arguments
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
ExecStart=%sRestart=on-failure
RestartSec=5
UMask=0077
LimitCORE=0
NoNewPrivileges=yes

[Install]
WantedBy=default.target
`, start), nil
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
	<key>RunAtLoad</key><true/>
	<key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
	<key>StandardErrorPath</key><string>%s</string>
</dict>
</plist>
`, launchd{}.label(d.Name), arguments, xmlText(log)), err
}
