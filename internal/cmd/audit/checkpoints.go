package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/audit/trustfile"
	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/days"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/table"
	"github.com/spoor-audit/spoor/internal/ui/term"
	"github.com/spoor-audit/spoor/verify"
)

type checkpointsOptions struct {
	stores stores.Options
	trusts []string
	maxAge time.Duration
	json   bool
}

func newCheckpointsCommand() *cobra.Command {
	var opts checkpointsOptions
	cmd := &cobra.Command{
		Use:   "checkpoints",
		Short: "List the logs in a store, and when each one's export last ran",
		Long: `List every log in a store, with its newest checkpoint and its newest heartbeat.
An export leaves one heartbeat in each hour in which it runs, even with nothing
new, so give --max-age an hour more than the time between exports.

Signatures are checked only for the logs whose trust file is given. Those logs
are listed even if the store has nothing of them.`,
		Example: "  sp audit checkpoints --store s3://audit/spoor\n  sp audit checkpoints --store s3://audit/spoor --trust ./kits --max-age 2d",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runCheckpoints(cmd, opts) },
	}
	cli.StoreFlags(cmd.Flags(), &opts.stores)
	cmd.Flags().StringArrayVar(&opts.trusts, "trust", nil, "a trust file, or a folder of them or of kits; repeat for more `PATH`s")
	cmd.Flags().Var((*days.Duration)(&opts.maxAge), "max-age", "exit 4 if a log's job has not run for this `DURATION`, such as 3h or 2d")
	cmd.Flags().BoolVar(&opts.json, "json", false, "print one JSON object for each log")
	return cmd
}

// The states of a log, from the worst.
const (
	logBroken    = "bad-checkpoint"
	logNoVerdict = "no-verdict"
	logStale     = "stale"
	logRetired   = "retired"
	logOK        = "ok"
)

type logRow struct {
	Origin     string           `json:"origin"`
	Store      string           `json:"store"`
	Folder     string           `json:"folder"`
	Size       uint64           `json:"size"`
	Root       string           `json:"root,omitempty"`
	Checkpoint string           `json:"checkpoint,omitempty"`
	LastRun    time.Time        `json:"last_run,omitzero"`
	Verified   bool             `json:"verified"`
	State      string           `json:"state"`
	Successor  string           `json:"successor,omitempty"`
	Findings   []verify.Finding `json:"findings"`
	Notes      []string         `json:"notes"`
	Error      string           `json:"error,omitempty"`
}

func runCheckpoints(cmd *cobra.Command, opts checkpointsOptions) error {
	opened, err := opts.stores.OpenSome()
	if err != nil {
		return err
	}
	trusts, err := readTrustPaths(opts.trusts)
	if err != nil {
		return err
	}
	var rows []logRow
	var problems []error
	for _, store := range opened {
		logs, err := export.Logs(cmd.Context(), store, trusts)
		if err == nil && len(logs) == 0 {
			err = hint.With(fmt.Errorf("store %s has no logs", store), "check its URL, prefix included")
		}
		problems = append(problems, err)
		for _, log := range logs {
			rows = append(rows, newLogRow(store, log, opts.maxAge))
		}
	}
	if opts.json {
		for _, row := range rows {
			err = cmp.Or(err, safetext.WriteJSON(cmd.OutOrStdout(), row))
		}
	} else if len(rows) > 0 {
		err = writeLogTable(cmd.OutOrStdout(), cmd.ErrOrStderr(), rows, len(opened) > 1)
	}
	return judgeLogs(rows, opts.maxAge, errors.Join(append(problems, err)...))
}

// readTrustPaths takes a folder to mean its *.json and */trust.json files.
func readTrustPaths(paths []string) (trusts []*checkpoint.Trust, err error) {
	for _, path := range paths {
		files := []string{path}
		if entries, err := os.ReadDir(path); err == nil {
			if files = trustFilesAmong(path, entries); len(files) == 0 {
				return nil, fmt.Errorf("%s holds no trust file", path)
			}
		}
		for _, file := range files {
			trust, err := trustfile.Read(file)
			if err != nil {
				return nil, err
			}
			trusts = append(trusts, trust)
		}
	}
	// Of two copies of one log's file, the one with more keys is newer, and the last wins.
	slices.SortStableFunc(trusts, func(a, b *checkpoint.Trust) int { return len(a.Keys) - len(b.Keys) })
	return trusts, nil
}

func trustFilesAmong(dir string, entries []os.DirEntry) (files []string) {
	const name = "trust.json"
	if slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == "checkpoint.key" || e.Name() == "audit-identity.age" }) {
		return []string{filepath.Join(dir, name)} // a home or a kit, which may have other JSON files
	}
	for _, entry := range entries {
		file := filepath.Join(dir, entry.Name())
		if _, err := os.Stat(filepath.Join(file, name)); err == nil {
			files = append(files, filepath.Join(file, name))
		} else if filepath.Ext(file) == ".json" && entry.Name()[0] != '.' {
			files = append(files, file)
		}
	}
	return files
}

func newLogRow(store export.Store, log export.Log, maxAge time.Duration) logRow {
	row := logRow{
		Origin: log.Origin, Store: store.String(), Folder: log.Folder, Size: log.Newest.Size, Checkpoint: log.Newest.Name,
		LastRun: log.LastRun, Verified: log.Trusted && log.Newest.Size > 0, State: logOK, Successor: log.Successor,
		Findings: listOrEmpty(log.Findings), Notes: listOrEmpty(log.Notes), Error: explainOrEmpty(log.Err),
	}
	if row.Size > 0 {
		row.Root = log.Newest.Root.String()
	} else {
		row.Error = cmp.Or(row.Error, fmt.Sprintf("store %s has no checkpoint of %s", store, cmp.Or(log.Origin, log.Folder)))
	}
	switch {
	case len(row.Findings) > 0:
		row.State = logBroken
	case row.Error != "":
		row.State = logNoVerdict
	case row.Successor != "":
		row.State = logRetired
	case maxAge > 0 && time.Since(log.LastRun) > maxAge:
		row.State = logStale
	}
	return row
}

func writeLogTable(w, remarks io.Writer, rows []logRow, manyStores bool) error {
	var cells [][]table.Cell
	for _, row := range rows {
		cells = append(cells, row.cells(manyStores))
	}
	err := table.Print(w, term.Width(w), []table.Column{
		{Title: "ORIGIN", Shrink: 24}, {Title: "STORE", Optional: true, Shrink: 16}, {Title: "SIZE", Right: true},
		{Title: "ROOT", Drop: 2}, {Title: "LAST RUN"}, {Title: "SIGNATURES", Drop: 1}, {Title: "STATE"},
	}, cells)
	for _, row := range rows {
		printFindingsAndNotes(remarks, row.Findings, row.Notes)
		if row.Error != "" {
			printSafe(remarks, "%s", row.Error)
		}
	}
	return err
}

func (r logRow) cells(manyStores bool) []table.Cell {
	store, lastRun, signatures := "", "never", "not checked"
	if manyStores {
		store = r.Store
	}
	if !r.LastRun.IsZero() {
		lastRun = r.LastRun.Format(time.RFC3339)
	}
	if r.Verified {
		signatures = "verified"
	}
	style := map[string]term.Style{logBroken: term.Red, logNoVerdict: term.Yellow, logStale: term.Yellow, logRetired: term.Dim}[r.State]
	return []table.Cell{
		{Text: cmp.Or(r.Origin, r.Folder)}, {Text: store}, {Text: strconv.FormatUint(r.Size, 10)}, {Text: r.Root[:min(len(r.Root), 12)]},
		{Text: lastRun}, {Text: signatures}, {Text: r.State, Style: style},
	}
}

func judgeLogs(rows []logRow, maxAge time.Duration, err error) error {
	count := map[string]int{}
	var findings []verify.Finding
	for _, row := range rows {
		count[row.State]++
		findings = append(findings, row.Findings...)
	}
	switch {
	case count[logBroken] > 0:
		found := fmt.Errorf("%d of %d logs have a bad checkpoint", count[logBroken], len(rows))
		return exit.With(exit.Failure, errors.Join(hint.With(found, "%s", verdict.Advice(findings[0])), err))
	case count[logNoVerdict] > 0:
		return errors.Join(err, fmt.Errorf("no verdict on %d of %d logs", count[logNoVerdict], len(rows)))
	case err != nil || count[logStale] == 0:
		return err
	}
	next := "look at the job on those machines: it does not run, or it fails"
	if maxAge <= time.Hour {
		next = "a job leaves one heartbeat an hour at most, so --max-age should be well above 1h"
	}
	found := fmt.Errorf("%d of %d logs have had no export for %s", count[logStale], len(rows), (*days.Duration)(&maxAge))
	return exit.With(exit.Short, hint.With(found, "%s", next))
}
