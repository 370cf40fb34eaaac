package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/metrics"
	"github.com/spoor-audit/spoor/internal/audit/signingkey"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/audit/trustfile"
	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/ui/days"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
	"github.com/spoor-audit/spoor/verify"
)

// exportOptions are the flags of export, which schedule takes too.
type exportOptions struct {
	stores      stores.Options
	key         signingkey.Flags
	trust       string
	policy      string
	metricsFile string
	mirror      bool
	full        bool
	json        bool
}

func (o *exportOptions) addFlags(flags *pflag.FlagSet) {
	cli.StoreFlags(flags, &o.stores)
	keyFlags(flags, &o.key)
	metricsFlag(flags, &o.metricsFile)
	flags.StringVar(&o.trust, "trust", "", "the trust `FILE` (default the home's trust.json)")
	flags.StringVar(&o.policy, "policy", "", "ask the witnesses in this tlog-policy `FILE` to cosign")
	flags.BoolVar(&o.mirror, "mirror", false, "also ship the encrypted journal, so that 'audit restore' can rebuild it")
	flags.BoolVar(&o.full, "full", false, "check every record, every stored checkpoint and every mirrored byte")
	flags.Var((*days.Duration)(&o.stores.Retain), "retain", "lock each new S3 object for this `DURATION`, such as 400d")
	flags.BoolVar(&o.stores.Governance, "retain-governance", false, "lock in governance mode, which an administrator can lift, and not in compliance mode")
	flags.BoolVar(&o.json, "json", false, "print one JSON object")
}

func newExportCommand() *cobra.Command {
	var opts exportOptions
	cmd := &cobra.Command{
		Use:   "export [PATH]",
		Short: "Verify the journal, and ship a signed checkpoint to the stores",
		Long: `Verify the journal, prove that it extends what each store and witness holds,
and add a signed checkpoint. On damage, a rollback or a fork, nothing is shipped.

PATH is a home or a journal folder, and defaults to the home. The broker may be
running, locked or stopped. A run starts at the segment of the newest stored
checkpoint; --full starts at record 1.`,
		Example: `  sp audit export --store /mnt/backup/spoor --mirror
  sp audit export --store 's3://audit/spoor?region=eu-west-1' --mirror --retain 400d --policy witnesses.txt`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runExport(cmd, opts, args) },
	}
	opts.addFlags(cmd.Flags())
	return cmd
}

func runExport(cmd *cobra.Command, opts exportOptions, args []string) error {
	targets, err := opts.stores.OpenSome()
	if err != nil {
		return err
	}
	started := time.Now()
	outcome := &exportOutcome{options: export.Options{Stores: targets, Mirror: opts.mirror, Full: opts.full}}
	if err = outcome.run(cmd, opts, args); exit.HasCode(err, exit.Usage) {
		return err
	}
	code := outcome.exitCode(err)
	if opts.json {
		err = cmp.Or(err, safetext.WriteJSON(cmd.OutOrStdout(), outcome.asJSON(err)))
	} else if outcome.Report != nil {
		outcome.writeText(cmd.OutOrStdout())
	}
	if code != exit.OK {
		err = errors.Join(outcome.problem(), err)
	}
	if err = errors.Join(err, metrics.Write(opts.metricsFile, outcome.asMetrics(started, code))); err != nil {
		return exit.With(cmp.Or(code, exit.NoVerdict), err)
	}
	return nil
}

// An exportOutcome is an export's input and, once it has run, its report.
type exportOutcome struct {
	*export.Report
	options export.Options
}

func (e *exportOutcome) run(cmd *cobra.Command, opts exportOptions, args []string) error {
	h, journal, err := exportSource(cmd, args)
	if err != nil {
		return err
	}
	noJournal := hint.With(fmt.Errorf("there is no journal in %s", journal), "give the path of a home or a journal folder, or make a home with 'sp init'")
	// The home's checkpoints would make a mistyped PATH look like a rollback.
	if opts.trust == "" && journal != h.Journal() && holdsNoJournal(journal) {
		return noJournal
	}
	e.options.Journal = os.DirFS(journal)
	if e.options.Trust, err = trustfile.Read(cmp.Or(opts.trust, h.Trust())); err != nil {
		return err
	}
	if opts.policy != "" {
		if e.options.Policy, err = trustfile.ReadPolicy(opts.policy); err != nil {
			return err
		}
	}
	// Without its key a run still checks, since damage outranks a missing key.
	var keyErr error
	e.options.Signer, keyErr = opts.key.Load(cmd.Context(), e.options.Trust, h.CheckpointKey())
	var finish func()
	e.options.Progress, finish = term.Progress(cmd.ErrOrStderr(), "verifying")
	defer finish()
	if e.Report, err = export.Run(cmd.Context(), e.options); errors.Is(err, verify.ErrNoJournal) {
		return noJournal
	}
	return cmp.Or(err, keyErr)
}

func holdsNoJournal(dir string) bool {
	listing, err := chain.List(os.DirFS(dir))
	_, headErr := os.Lstat(filepath.Join(dir, chain.HeadPath))
	return err == nil && len(listing.Segments) == 0 && errors.Is(headErr, fs.ErrNotExist)
}

// exportSource returns the absolute journal folder that the arguments name, which need
// not exist, and the home whose trust file and key go with it.
func exportSource(cmd *cobra.Command, args []string) (h home.Home, journal string, err error) {
	if len(args) == 0 {
		h, err = cli.Home(cmd)
		return h, h.Journal(), err
	} else if args[0] == "" {
		return "", "", exit.Usagef("PATH is empty")
	}
	source, err := evidence.Locate(args[0])
	if err != nil || source.Home != "" {
		return source.Home, source.Path, err
	} else if source.Bundle {
		return "", "", exit.Usagef("%s is a file; export takes a home or a journal folder", args[0])
	}
	journal, err = filepath.Abs(source.Path)
	if h = source.OwnHome(); h == "" && err == nil {
		h, err = cli.Home(cmd)
	}
	return h, journal, err
}

func (e *exportOutcome) exitCode(err error) int {
	switch {
	case e.Report != nil && !e.Journal.Valid():
		return exit.Failure
	case err != nil || e.storeErrors() != nil:
		return exit.NoVerdict
	case e.Shortfall != nil:
		return exit.Short
	}
	return exit.OK
}

func (e *exportOutcome) storeErrors() (errs []error) {
	for _, store := range e.Stores {
		if store.Err != nil {
			errs = append(errs, store.Err)
		}
	}
	return errs
}

// problem says on stderr, which is what a scheduler mails, why the exit code is not 0.
func (e *exportOutcome) problem() error {
	if e.Report == nil {
		return nil
	}
	errs := e.storeErrors()
	if !e.Journal.Valid() {
		first := e.Journal.Findings[0]
		err := fmt.Errorf("nothing was shipped: %s", verdict.Brief(first))
		errs = slices.Insert(errs, 0, hint.With(err, "%s", verdict.Advice(first)))
	}
	return errors.Join(append(errs, hint.With(e.Shortfall, "the next export asks the witnesses again"))...)
}

func (e *exportOutcome) asMetrics(started time.Time, code int) metrics.Run {
	run := metrics.Run{Command: "export", Started: started, ExitCode: code}
	if e.options.Trust != nil {
		run.Origin = e.options.Trust.Origin
	}
	if e.Report == nil {
		return run
	}
	run.Records, run.Findings = e.Journal.Last, len(e.Journal.Findings)+e.Journal.Omitted
	run.Coverage = &metrics.Coverage{Size: e.Journal.Covered}
	if !e.Journal.OldestUncovered.IsZero() {
		run.Coverage.Lag = time.Since(e.Journal.OldestUncovered)
	}
	for i, store := range e.Stores {
		run.Stores = append(run.Stores, metrics.Peer{Name: e.options.Stores[i].String(), OK: store.Err == nil})
		if store.Name != "" {
			run.Coverage = &metrics.Coverage{Size: e.Checkpoint.Size}
		}
	}
	for _, answer := range e.Witnesses {
		run.Witnesses = append(run.Witnesses, metrics.Peer{Name: answer.Witness.Name, OK: answer.Err == nil})
	}
	return run
}
