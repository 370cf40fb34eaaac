package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"filippo.io/age"
	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/table"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

func newShowCommand() *cobra.Command {
	var opts readingFlags
	cmd := &cobra.Command{
		Use:   "show SEQUENCE",
		Short: "Print one record in full",
		Long: `Verify the journal and print one record in full. An outcome includes what the agent
was given back.

SEQUENCE is a number, or the body_ref that the agent got, such as activity:8841.
An operation's id, or a unique prefix of it, prints each of its records.`,
		Example: `  sp audit show activity:8841
  sp audit show op_d6rj
  sp-audit show 97 --journal ./journal --identity key.txt --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error { return runShow(cmd, args[0], &opts) },
	}
	opts.register(cmd, false)
	return cmd
}

func runShow(cmd *cobra.Command, target string, opts *readingFlags) error {
	if err := opts.resolve(cmd); err != nil {
		return err
	}
	identities := sync.OnceValues(func() ([]age.Identity, error) { return opts.identities(cmd) })
	sequences, verdict, err := resolveShowTarget(cmd, target, opts.request, identities)
	if err != nil {
		return abandonView(cmd, verdict, err)
	}
	var finish func()
	request := opts.request
	request.Progress, finish = term.Progress(cmd.ErrOrStderr(), "verifying")
	records, verdict, err := timeline.Find(cmd.Context(), request, sequences)
	finish()
	if err != nil {
		return abandonView(cmd, verdict, err)
	}
	// What is in the clear is shown even if an event cannot be read.
	var unreadable error
	if slices.ContainsFunc(records, (*timeline.Record).Encrypted) {
		keys, err := identities()
		if err != nil {
			return abandonView(cmd, verdict, err)
		}
		for _, r := range records {
			unreadable = cmp.Or(unreadable, r.Decrypt(cmd.Context(), keys))
		}
	}
	if errors.Is(unreadable, timeline.ErrWrongIdentity) {
		return abandonView(cmd, verdict, unreadable)
	}
	if !opts.verdictInOutput() {
		err = verdict.WriteText(cmd.ErrOrStderr())
	}
	return viewExit(verdict, cmp.Or(err, opts.write(cmd, false, func(w io.Writer) error { return writeRecords(w, opts, verdict, records) }), unreadable))
}

// resolveShowTarget returns a verdict only if it had to read the journal.
func resolveShowTarget(cmd *cobra.Command, target string, request evidence.Request, identities func() ([]age.Identity, error)) ([]uint64, *evidence.Verdict, error) {
	number, isRef := strings.CutPrefix(strings.TrimSpace(target), timeline.BodyRefPrefix)
	if sequence, err := strconv.ParseUint(number, 10, 64); err == nil && sequence > 0 {
		return []uint64{sequence}, nil, nil
	} else if isRef || strings.Trim(number, "+-.0123456789") == "" {
		return nil, nil, exit.Usagef("%q is not a sequence; they count from 1", target)
	}
	if strings.HasPrefix(target, "ses_") {
		return nil, nil, hint.With(exit.Usagef("%s is a session, not a record", target), "run 'sp audit timeline %s'", target)
	}
	log, err := openLog(cmd, request, timeline.Query{View: timeline.Actions, Filter: timeline.Filter{Operation: number}})
	if err != nil {
		return nil, nil, err
	}
	keys, err := identities()
	if err != nil {
		return nil, log.Verdict, err
	}
	sequences, err := log.Sequences(cmd.Context(), keys)
	return sequences, log.Verdict, err
}

func writeRecords(w io.Writer, opts *readingFlags, verdict *evidence.Verdict, records []*timeline.Record) (err error) {
	switch opts.format {
	case formatJSON:
		for _, r := range records {
			err = cmp.Or(err, safetext.WriteJSON(w, r))
		}
	case formatCSV:
		out := table.NewCSV(w)
		err = out.Write(timeline.RecordCSVHeader)
		for _, r := range records {
			err = cmp.Or(err, out.Write(r.CSV()))
		}
		err = cmp.Or(err, out.Flush())
	default:
		err = verdict.WriteText(w)
		for _, r := range records {
			fmt.Fprintln(w)
			err = cmp.Or(err, view.WriteFacts(w, term.Width(w), r.Facts(opts.zone())))
		}
	}
	return err
}
