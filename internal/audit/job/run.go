// Package job runs an export as the commands do, and spells it out as a
// recurring job that needs nothing from the shell that installed it.
package job

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/witness"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/metrics"
	"github.com/spoor-audit/spoor/internal/audit/signingkey"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/term"
	"github.com/spoor-audit/spoor/verify"
)

// An Export is what the user asks of an export. A new field that holds a path
// belongs in [Export.MakeAbsolute] too.
type Export struct {
	Stores      stores.Options
	Key         signingkey.Flags
	Trust       string
	Policy      string
	TSA         Authority
	MetricsFile string
	Mirror      bool
	Full        bool
	// Existing refuses to start a history in any store, and Shipped in those that it names.
	Existing bool
	Shipped  *Shipped
}

// A Run is one export. Its report is nil until the journal has been checked.
type Run struct {
	*export.Report
	Options export.Options

	asked   Export
	started time.Time
}

// NewRun opens the stores.
func NewRun(e Export) (*Run, error) {
	if err := e.TSA.check(); err != nil {
		return nil, err
	}
	opened, err := e.Stores.OpenSome()
	if err != nil {
		return nil, err
	}
	r := &Run{Options: export.Options{Stores: opened, Mirror: e.Mirror, Full: e.Full}, asked: e, started: time.Now()}
	r.Options.Needs = r.needs
	return r, nil
}

func (r *Run) needs(store export.Store) export.History {
	need := r.asked.Shipped.needs(store, r.Options.Trust.Origin)
	if r.asked.Existing {
		return max(need, export.SomeHistory)
	}
	return need
}

// Do exports a journal, by default with the trust file and the key of h.
// It returns what kept it from checking or from signing.
func (r *Run) Do(ctx context.Context, h home.Home, source evidence.Source, progress io.Writer) (err error) {
	journal := source.Path
	noJournal := hint.With(fmt.Errorf("there is no journal in %s", journal), "give the path of a home or a journal folder, or make a home with 'sp init'")
	// The home's checkpoints would make a mistyped PATH look like a rollback.
	if r.asked.Trust == "" && journal != h.Journal() && evidence.HoldsNoJournal(source.Journal) {
		return noJournal
	}
	r.Options.Journal = source.Journal
	if r.Options.Trust, err = trust.Read(cmp.Or(r.asked.Trust, h.Trust())); err != nil {
		return err
	}
	if r.Options.Policy, err = trust.ReadPolicy(r.asked.Policy); err != nil {
		return err
	}
	if r.Options.Authority, err = r.asked.TSA.open(); err != nil {
		return err
	}
	var successionErr error
	r.Options.Successions, successionErr = trust.ReadSuccessions(h, r.Options.Trust.Origin)
	// Without its key a run still checks, since damage outranks a missing key.
	var keyErr error
	r.Options.Signer, keyErr = r.asked.Key.Load(ctx, r.Options.Trust, h.CheckpointKey())
	if journal != h.Journal() && evidence.HoldsNoJournal(r.Options.Journal) {
		r.Options.Signer = nil // a mistyped PATH must leave no alarm
	}
	var finish func()
	r.Options.Progress, finish = term.Progress(progress, "verifying")
	defer finish()
	r.Report, err = export.Run(ctx, r.Options)
	if errors.Is(err, verify.ErrNoJournal) {
		return noJournal
	} else if err != nil {
		return err
	}
	r.addNextSteps()
	if err := r.asked.Shipped.remember(r); err != nil {
		r.Journal.Notes = append(r.Journal.Notes, "the job cannot note that it has shipped, so it would take a lost store for a new one: "+err.Error())
	}
	if evidence.HoldsNoJournal(r.Options.Journal) {
		verdict.SayAbsent(r.Journal, journal)
	}
	return errors.Join(keyErr, hint.With(successionErr, "without it the stores are not told where the predecessor ended; put it back, or tell the auditor and remove it"))
}

// addNextSteps names the commands that package export knows nothing of. A
// witness's error is printed as one line of the report, so it takes no hint.
func (r *Run) addNextSteps() {
	for i, store := range r.Stores {
		r.Stores[i].Err = stores.Explain(store.Err)
	}
	const handOver = "give its operator the output of 'sp audit key show'"
	for i, answer := range r.Witnesses {
		if errors.Is(answer.Err, witness.ErrUnknownLog) {
			r.Witnesses[i].Err = fmt.Errorf("%w; %s", answer.Err, handOver)
		} else if errors.Is(answer.Err, witness.ErrKeyRefused) {
			r.Witnesses[i].Err = fmt.Errorf("%w; %s, and note that most witnesses take only Ed25519", answer.Err, handOver)
		}
	}
}

// ExitCode takes the error from [Run.Do], and ranks damage over it.
func (r *Run) ExitCode(err error) int {
	switch {
	case r.Report != nil && !r.Journal.Valid():
		return exit.Failure
	case err != nil || r.StoreErrors() != nil:
		return exit.NoVerdict
	case r.Shortfall != nil || r.Unstamped() != nil:
		return exit.Short
	}
	return exit.OK
}

// StoreErrors returns the errors of the stores that failed.
func (r *Run) StoreErrors() (errs []error) {
	for _, store := range r.Stores {
		if store.Err != nil {
			errs = append(errs, store.Err)
		}
	}
	return errs
}

// Problem says on stderr, which is what a scheduler mails, why the exit code is not 0.
func (r *Run) Problem() error {
	if r.Report == nil {
		return nil
	}
	errs := r.StoreErrors()
	if !r.Journal.Valid() {
		first := r.Journal.Findings[0]
		err := fmt.Errorf("nothing was shipped: %s", verdict.Brief(first))
		errs = slices.Insert(errs, 0, hint.With(err, "%s", verdict.Advice(first)))
	}
	return errors.Join(append(errs, hint.With(r.Shortfall, "the next export asks the witnesses again"), r.Unstamped())...)
}

// Metrics describes the run, however far it got.
func (r *Run) Metrics(code int) metrics.Run {
	run := metrics.Run{Command: "export", Started: r.started, ExitCode: code}
	if r.Options.Trust != nil {
		run.Origin = r.Options.Trust.Origin
	}
	if r.Report == nil {
		return run
	}
	run.Records = r.Journal.Last
	run.Findings = len(r.Journal.Findings) + r.Journal.Omitted
	run.Coverage = &metrics.Coverage{Size: r.Journal.Covered}
	if !r.Journal.OldestUncovered.IsZero() {
		run.Coverage.Lag = time.Since(r.Journal.OldestUncovered)
	}
	for i, store := range r.Stores {
		run.Stores = append(run.Stores, metrics.Peer{Name: r.Options.Stores[i].String(), OK: store.Err == nil})
		if store.Name != "" {
			run.Coverage = &metrics.Coverage{Size: r.Checkpoint.Size}
		}
	}
	for _, answer := range r.Witnesses {
		run.Witnesses = append(run.Witnesses, metrics.Peer{Name: answer.Witness.Name, OK: answer.Err == nil})
	}
	return run
}
