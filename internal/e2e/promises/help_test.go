//go:build unix

package promises_test

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

var (
	helpCommand = regexp.MustCompile(`(?m)^  ([a-z][a-z-]*) `)
	helpFlag    = regexp.MustCompile(`(?m)^  (?:(-\w), |    )(--[a-z0-9-]+)( \S)?`)
	flagName    = regexp.MustCompile(`--[a-z0-9-]+`)
)

// samples tell the types of flags apart. Help has only a word such as FILE,
// which may change.
var samples = map[string]string{"duration": "90m", "days": "2d", "number": "7"}

// try runs a command of any of the programs.
func (o *observer) try(command string, args ...string) testbin.Output {
	words := strings.Fields(command)
	return testbin.Run(o.t, o.Command(filepath.Join(o.Dir, "bin", words[0]), append(words[1:], args...)...))
}

// command notes a command, its flags, and all the commands below it.
func (o *observer) command(command string) {
	help := o.try(command, "--help")
	_, sections, found := strings.Cut(help.Stdout, "\nUsage:\n")
	if help.Code != 0 || !found {
		o.t.Fatalf("%s --help exited %d\n%s%s", command, help.Code, help.Stdout, help.Stderr)
	}
	o.note("command %s", command)
	o.note("exit %s (unknown flag) %d", command, o.try(command, "--no-such-flag").Code)
	for _, section := range strings.Split(sections, "\n\n")[1:] {
		switch title, body, _ := strings.Cut(section, "\n"); title {
		case "Examples:", "Exit codes:":
		case "Aliases:":
			for _, alias := range strings.Split(strings.TrimSpace(body), ", ")[1:] {
				o.note("command %s alias %s", command, alias)
			}
		case "Flags:", "Global Flags:":
			o.flags(command, body)
		default:
			for _, match := range helpCommand.FindAllStringSubmatch(body, -1) {
				o.command(command + " " + match[1])
			}
		}
	}
}

func (o *observer) flags(command, section string) {
	var valued []string
	for _, match := range helpFlag.FindAllStringSubmatch(section, -1) {
		short, name, hasValue := match[1], match[2], match[3] != ""
		if short != "" {
			o.note("flag %s %s short %s", command, name, short)
		}
		if hasValue {
			valued = append(valued, name)
		} else {
			o.note("flag %s %s switch", command, name)
		}
	}
	picky := o.refusing(command, valued, "x")
	for _, name := range valued {
		if slices.Contains(picky, name) {
			o.note("flag %s %s value", command, name)
		} else {
			o.note("flag %s %s text", command, name)
		}
	}
	for kind, sample := range samples {
		refusing := o.refusing(command, picky, sample)
		for _, name := range picky {
			if !slices.Contains(refusing, name) {
				o.note("flag %s %s %s", command, name, kind)
			}
		}
	}
}

// refusing returns the flags that do not parse a value. With --help nothing
// runs. It tries all at once, and again without the one that the error names.
func (o *observer) refusing(command string, flags []string, value string) []string {
	if len(flags) == 0 {
		return nil
	}
	args := []string{"--help"}
	for _, name := range flags {
		args = append(args, name+"="+value)
	}
	out := o.try(command, args...)
	if out.Code == 0 {
		return nil
	}
	named := flagName.FindString(out.Stderr)
	i := slices.Index(flags, named)
	if i < 0 {
		o.t.Fatalf("%s %q failed, and did not say for which flag:\n%s", command, args, out.Stderr)
	}
	others := slices.Concat(flags[:i], flags[i+1:])
	return append(o.refusing(command, others, value), named)
}

// observeSynth tries each flag of testvectors/synth, whose help has another form.
func observeSynth(o *observer) {
	for _, pace := range []string{"busy", "desk"} {
		flags := "--out " + pace + " --records 20 --seed 1 --pace " + pace + " --segment-bytes 1048576"
		o.note("exit synth (%s) %d", flags, o.try("synth", strings.Fields(flags)...).Code)
	}
}
