package audit

import (
	"cmp"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/metrics"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/ui/days"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

type verifyOptions struct {
	request     evidence.Request
	json        bool
	metricsFile string
	report      reportOptions
}

func newVerifyCommand() *cobra.Command {
	var opts verifyOptions
	cmd := &cobra.Command{
		Use:   "verify [PATH]",
		Short: "Check that the journals are whole, with no key",
		Long: `Check every record, seal and file of a journal, and name the first broken sequence.
PATH is a home, a bare journal folder, a zip, tar, tar.gz or tar.zst of either, or
a bundle. It defaults to the home.

The journal alone cannot show that it was replaced or put back to an older copy.
--trust catches the first, and --store the second.`,
		Example: `  sp audit verify
  sp audit verify ./journal --trust kit/trust.json --store s3://audit/spoor --max-lag 1h
  sp-audit verify session.bundle --trust trust.json --json
  sp-audit verify laptop.zip --trust trust.json --report report.html --sign-key cosign.key`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runVerify(cmd, args, opts) },
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.request.Trust, "trust", "", "the trust `FILE`, from a copy kept off this machine")
	cli.StoreFlags(flags, &opts.request.Stores)
	flags.StringVar(&opts.request.Policy, "policy", "", "demand the witness quorum of this tlog-policy `FILE`")
	tsaCAFlag(flags, &opts.request.TSACA)
	flags.Var((*days.Duration)(&opts.request.MaxLag), "max-lag", "exit 4 if a record older than this `DURATION`, such as 1h or 2d, is in no checkpoint")
	flags.BoolVar(&opts.json, "json", false, "print the verdict as one JSON object")
	metricsFlag(flags, &opts.metricsFile)
	opts.report.addFlags(flags)
	return cmd
}

func runVerify(cmd *cobra.Command, args []string, opts verifyOptions) error {
	started := time.Now()
	verdict, err := opts.check(cmd, args)
	if exit.HasCode(err, exit.Usage) {
		return err
	}
	var writeErr error
	if err != nil {
		verdict = evidence.None(err)
	}
	if verdict.Absent {
		printSafe(cmd.ErrOrStderr(), "There is no journal at %s. If that is not where this log is kept, the verdict below means nothing.", verdict.Source.Path)
	}
	if opts.json {
		writeErr = verdict.WriteJSON(cmd.OutOrStdout())
	} else if err == nil {
		writeErr = verdict.WriteText(cmd.OutOrStdout())
	}
	writeErr = errors.Join(writeErr, opts.report.write(cmd, args, opts.request, verdict))
	writeErr = errors.Join(writeErr, metrics.Write(opts.metricsFile, verifyMetrics(verdict, started)))
	verdict.NoVerdict = errors.Join(verdict.NoVerdict, writeErr)
	return verdict.Exit()
}

func (o *verifyOptions) check(cmd *cobra.Command, args []string) (verdict *evidence.Verdict, err error) {
	o.request.Source, err = locatePath(cmd, args)
	if err != nil && len(args) > 0 {
		o.request.Source.Path = args[0] // a report names the file that was refused
	}
	if err := cmp.Or(o.report.prepare(o.request), err); err != nil {
		return nil, err
	}
	return checkShowingProgress(cmd, o.request)
}

func verifyMetrics(v *evidence.Verdict, started time.Time) metrics.Run {
	run := metrics.Run{
		Command: "verify", Origin: v.Origin, Started: started, ExitCode: v.ExitCode(),
		Records: v.Records, Findings: len(v.Findings) + v.Omitted,
	}
	for _, store := range v.Stores {
		run.Stores = append(run.Stores, metrics.Peer(store))
		run.Coverage = &metrics.Coverage{Size: v.Covered, Lag: v.Lag()}
	}
	return run
}
