package schedule

import (
	"context"
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"
)

type launchd struct{}

func (launchd) String() string { return "launchd" }

func (launchd) label(name string) string { return "io.github.spoor-audit." + name }

func (launchd) domain() string { return fmt.Sprintf("gui/%d", os.Getuid()) }

func (l launchd) paths(name string) (agent, log string, err error) {
	home, err := os.UserHomeDir()
	library := filepath.Join(home, "Library")
	return filepath.Join(library, "LaunchAgents", l.label(name)+".plist"), filepath.Join(library, "Logs", name+".log"), err
}

func (l launchd) Print(j Job) (string, error) {
	if err := j.check(); err != nil {
		return "", err
	}
	_, log, err := l.paths(j.Name)
	if err != nil {
		return "", err
	}
	var arguments, variables strings.Builder
	for _, word := range j.Command {
		fmt.Fprintf(&arguments, "\t\t<string>%s</string>\n", xmlText(word))
	}
	for _, variable := range j.Env {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&variables, "\t\t<key>%s</key>\n\t\t<string>%s</string>\n", xmlText(name), xmlText(value))
	}
	// Nothing rotates the log, so only errors go there.
	return fmt.Sprintf(`<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
	<key>Label</key>
	<string>%s</string>
	<key>ProgramArguments</key>
	<array>
%s	</array>
	<key>EnvironmentVariables</key>
	<dict>
%s	</dict>
	<key>StartInterval</key>
	<integer>%d</integer>
	<key>RunAtLoad</key>
	<true/>
	<key>ProcessType</key>
	<string>Background</string>
	<key>StandardErrorPath</key>
	<string>%s</string>
</dict>
</plist>
`, l.label(j.Name), &arguments, &variables, j.Every/time.Second, xmlText(log)), nil
}

func xmlText(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(text)) // a Builder cannot fail
	return b.String()
}

func (l launchd) Install(ctx context.Context, j Job) (string, error) {
	plist, err := l.Print(j)
	if err != nil {
		return "", err
	}
	agent, log, err := l.paths(j.Name)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(log), 0o700); err != nil {
		return "", err
	}
	if err := l.unload(ctx, j.Name); err != nil {
		return "", err
	}
	if err := writeFile(agent, plist); err != nil {
		return "", err
	}
	if _, err := run(ctx, "", "launchctl", "bootstrap", l.domain(), agent); err != nil {
		return "", err
	}
	return fmt.Sprintf("agent: %s\nerrors: %s\nIt runs while you are logged in.", agent, log), nil
}

// unload asks first, since bootout fails for an agent that is not loaded.
func (l launchd) unload(ctx context.Context, name string) (err error) {
	service := l.domain() + "/" + l.label(name)
	if _, absent := run(ctx, "", "launchctl", "print", service); absent == nil {
		_, err = run(ctx, "", "launchctl", "bootout", service)
	}
	return err
}

func (l launchd) Remove(ctx context.Context, name string) (bool, error) {
	agent, _, err := l.paths(name)
	if err != nil || !exists(agent) {
		return false, err
	}
	if err := l.unload(ctx, name); err != nil {
		return false, err
	}
	return true, os.Remove(agent)
}
