package audit

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/audit/job"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

const (
	exportJobName = "export-job"
	fullStampFlag = "full-stamp"
)

type exportJobOptions struct {
	export exportOptions
	stamp  string
}

func newExportJobCommand() *cobra.Command {
	var opts exportJobOptions
	cmd := &cobra.Command{
		Use:   exportJobName + " [PATH] --" + fullStampFlag + " FILE",
		Short: "Export, with a full run once a day; this is what schedule runs",
		Long: `Export, and add --full unless the stamp file says that a full run has passed today.

So a machine that slept through midnight catches up, and damage that only a full
run can see fails every run until it is dealt with. Once it has shipped to a
store, it runs as with --existing there.`,
		Example: "  sp audit export-job --store /mnt/backup/spoor --mirror --full-stamp ~/.spoor-last-full",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return runExportJob(cmd, opts, args) },
	}
	opts.export.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&opts.stamp, fullStampFlag, "", "the `FILE` that keeps the date of the last full run")
	return cmd
}

func runExportJob(cmd *cobra.Command, opts exportJobOptions, args []string) error {
	if opts.stamp == "" {
		return exit.Usagef("--%s is required; without one, use 'audit export'", fullStampFlag)
	}
	stamp := job.ReadStamp(opts.stamp)
	opts.export.Full = opts.export.Full || stamp.Due
	opts.export.Shipped = job.ReadShipped(opts.stamp)
	outcome := runExport(cmd, opts.export, args)
	if err := stamp.Update(outcome); err != nil {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: the next run will be a full one too: %s\n", safetext.Line(err.Error()))
	}
	return outcome
}
