package audit

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/internal/host/schedule"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// checkKind refuses the flags that the scheduled command does not have.
func (o *scheduleOptions) checkKind(args []string) (err error) {
	if !o.asMonitor {
		o.monitorFlags.VisitAll(func(flag *pflag.Flag) {
			if flag.Changed {
				err = exit.Usagef("--%s is for the monitor, so it needs --monitor", flag.Name)
			}
		})
		return err
	}
	if len(args) > 0 {
		return exit.Usagef("the monitor reads stores, and takes no PATH")
	}
	monitorFlags := newMonitorCommand().Flags()
	o.exportFlags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && monitorFlags.Lookup(flag.Name) == nil {
			err = exit.Usagef("--%s is for an export, and not for --monitor", flag.Name)
		}
	})
	return err
}

// buildMonitorJob takes the words that come before the command's name. The flags
// that it shares with export are absolute by now.
func (o *scheduleOptions) buildMonitorJob(program []string) (planned schedule.Job, err error) {
	m := &o.monitor
	if m.State == "" {
		return planned, exit.Usagef("--monitor needs --state, or every pass would read everything and remember nothing")
	}
	checked := *m
	checked.Stores = o.export.Stores
	checked.json = o.export.json
	if err := checked.resolve(); err != nil {
		return planned, err
	}
	m.onChange = strings.Join(checked.command, " ")
	for _, path := range []*string{&m.State, &m.output} {
		if *path != "" && *path != "-" {
			if *path, err = filepath.Abs(*path); err != nil {
				return planned, err
			}
		}
	}
	command := slices.Concat(program, []string{monitorName}, givenFlags(o.exportFlags), givenFlags(o.monitorFlags))
	env, err := o.export.Environment()
	return schedule.Job{Name: o.name, Every: o.every, Command: command, Env: env, Watches: true}, err
}
