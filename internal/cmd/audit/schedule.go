package audit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/schedule"
	"github.com/spoor-audit/spoor/internal/ui/days"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

type scheduleOptions struct {
	export      exportOptions
	exportFlags *pflag.FlagSet
	every       time.Duration
	print       string
	scheduler   string
	name        string
	remove      bool
}

func newScheduleCommand() *cobra.Command {
	opts := scheduleOptions{exportFlags: pflag.NewFlagSet("export", pflag.ContinueOnError)}
	cmd := &cobra.Command{
		Use:   "schedule [PATH] --every D",
		Short: "Install or print the job that exports regularly",
		Long: `Install a systemd user timer, a launchd agent or a cron line that exports at an
interval, and does a full run once a day. Export's flags are passed on to it.

The job gets none of this shell's secrets, so give it an AWS profile. It is tried
once in that bare environment, and is installed only if that works. Running this
again replaces the job.`,
		Example: `  sp audit schedule --every 5m --store s3://audit/spoor --aws-profile spoor --mirror
  sp audit schedule --every 1h --store /mnt/backup/spoor --mirror --print cron
  sp audit schedule --remove`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runSchedule(cmd, opts, args) },
	}
	opts.export.addFlags(opts.exportFlags)
	flags := cmd.Flags()
	flags.AddFlagSet(opts.exportFlags)
	flags.Var((*days.Duration)(&opts.every), "every", "the `DURATION` between runs, from 10s to 24h")
	flags.StringVar(&opts.print, "print", "", "print the job for `systemd|launchd|cron`, and install nothing")
	flags.StringVar(&opts.scheduler, "scheduler", "", "install into `systemd|launchd|cron` (default whichever this machine runs)")
	flags.StringVar(&opts.name, "name", "", "the job's `NAME`, to have several for one journal (default spoor-export- and a hash of its path)")
	flags.BoolVar(&opts.remove, "remove", false, "remove the job")
	cmd.MarkFlagsMutuallyExclusive("print", "scheduler")
	cmd.MarkFlagsMutuallyExclusive("print", "remove")
	cmd.MarkFlagsMutuallyExclusive("every", "remove")
	return cmd
}

func runSchedule(cmd *cobra.Command, opts scheduleOptions, args []string) error {
	h, journal, err := exportSource(cmd, args)
	if err != nil {
		return err
	}
	opts.name = cmp.Or(opts.name, jobNameFor(journal))
	if err := schedule.CheckName(opts.name); err != nil {
		return exit.With(exit.Usage, err)
	}
	var scheduler schedule.Scheduler
	if cmd.Flags().Changed("print") || cmd.Flags().Changed("scheduler") {
		if scheduler, err = schedule.Named(opts.print + opts.scheduler); err != nil {
			return exit.With(exit.Usage, err)
		}
	}
	if opts.remove {
		return removeJob(cmd, scheduler, opts.name, opts.export.json)
	}
	if opts.every == 0 {
		return exit.Usagef("--every is required, such as --every 5m")
	}
	job, err := buildJob(cmd, opts, h, args)
	if err != nil {
		return err
	}
	if scheduler == nil {
		if scheduler, err = schedule.Detect(cmd.Context()); err != nil {
			return hint.With(err, "install cron, or have another scheduler run the command that --print cron shows")
		}
	}
	text, err := scheduler.Print(job)
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	for _, warning := range jobWarnings(opts.export, job) {
		term.Sayf(cmd.ErrOrStderr(), "warning: %s", safetext.Line(warning))
	}
	if opts.print != "" {
		_, err := fmt.Fprint(cmd.OutOrStdout(), text)
		return err
	}
	return installJob(cmd, scheduler, job, opts.export.json)
}

type jobRow struct {
	Name      string `json:"name"`
	Scheduler string `json:"scheduler"`
	Installed bool   `json:"installed"`
	Every     string `json:"every,omitempty"`
}

func installJob(cmd *cobra.Command, scheduler schedule.Scheduler, job schedule.Job, asJSON bool) error {
	fmt.Fprintln(cmd.ErrOrStderr(), "Trying the job once, in the bare environment that it will get:")
	if err := job.Try(cmd.Context(), cmd.ErrOrStderr()); err != nil {
		code, next := exit.NoVerdict, "mend what it reports, and run this again"
		if exited, ok := errors.AsType[*exec.ExitError](err); ok && exited.ExitCode() > 0 && exited.ExitCode() <= exit.Short {
			code = exited.ExitCode()
		}
		if code == exit.NoVerdict {
			next += "; if export works in this shell, it relies on a variable that the job does not get"
		}
		return exit.With(code, hint.With(fmt.Errorf("the job failed (%w), so it was not installed", err), "%s", next))
	}
	advice, err := scheduler.Install(cmd.Context(), job)
	if err != nil {
		return hint.With(err, "choose another with --scheduler, or install what --print shows by hand")
	}
	every := days.Duration(job.Every)
	if asJSON {
		return safetext.WriteJSON(cmd.OutOrStdout(), jobRow{job.Name, scheduler.String(), true, every.String()})
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "installed: %s (%s), every %s, with a full run once a day\n%s\n", job.Name, scheduler, &every, term.Fold(cmd.OutOrStdout(), safetext.Lines(advice)))
	return err
}

// removeJob looks in every scheduler unless it is given one.
func removeJob(cmd *cobra.Command, only schedule.Scheduler, name string, asJSON bool) error {
	var failures error
	found := false
	for _, scheduler := range schedule.All() {
		if only != nil && scheduler != only {
			continue
		}
		removed, err := scheduler.Remove(cmd.Context(), name)
		if removed && asJSON {
			err = errors.Join(err, safetext.WriteJSON(cmd.OutOrStdout(), jobRow{Name: name, Scheduler: scheduler.String()}))
		} else if removed {
			fmt.Fprintf(cmd.OutOrStdout(), "removed: %s (%s)\n", name, scheduler)
		}
		found, failures = found || removed, errors.Join(failures, err)
	}
	if !found && failures == nil {
		return hint.With(fmt.Errorf("no job named %s is installed", name), "give the PATH, --home or --name that it was installed with")
	}
	return hint.With(failures, "to look in one scheduler only, give --scheduler")
}

func jobWarnings(opts exportOptions, job schedule.Job) (warnings []string) {
	if !opts.mirror {
		warnings = append(warnings, "mirroring is off: checkpoints will show that records were erased, but only --mirror can bring them back")
	}
	if usesS3(opts) && opts.stores.Profile == "" && os.Getenv("AWS_ACCESS_KEY_ID") != "" {
		warnings = append(warnings, "the job will not get $AWS_ACCESS_KEY_ID and its secret; put them in an AWS profile, and give --aws-profile")
	}
	if opts.key.Ref != "" && opts.key.PasswordFile == "" && os.Getenv("COSIGN_PASSWORD") != "" {
		warnings = append(warnings, "the job will not get $COSIGN_PASSWORD; give --key-password-file")
	}
	for _, name := range urlVariables(opts) {
		if mayHoldPassword(os.Getenv(name)) {
			warnings = append(warnings, "the job will not get $"+name+", which may hold a password")
		}
	}
	if isTemporaryBuild(job.Command[0]) {
		warnings = append(warnings, "this program was built by 'go run', and will be deleted; install it, and schedule that copy")
	}
	return warnings
}
