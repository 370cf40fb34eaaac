package view

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/table"
)

// Show verifies a journal and writes in full the record that target names by
// its sequence or body_ref, or each record of the operation that it names.
func Show(ctx context.Context, opts *Options, target string) error {
	if len(opts.Inputs) > 1 {
		return hint.With(exit.Usagef("a sequence names a record of one log, and these are %d", len(opts.Inputs)), "give --origin with the row's origin")
	}
	if err := opts.Inputs[0].Err; err != nil {
		return err
	}
	identities := sync.OnceValues(opts.identities)
	sequences, verdict, err := resolveTarget(ctx, opts, target, identities)
	if err != nil {
		return opts.abandon(verdict, err)
	}
	request, finish := opts.request()
	records, verdict, err := timeline.Find(ctx, request, sequences)
	finish()
	if err != nil {
		return opts.abandon(verdict, err)
	}
	verdict.NoVerdict = errors.Join(opts.Inputs[0].Doubt, verdict.NoVerdict)
	// What is in the clear is shown even if an event cannot be read.
	var unreadable error
	if slices.ContainsFunc(records, (*timeline.Record).Encrypted) {
		keys, err := identities()
		if err != nil {
			return opts.abandon(verdict, err)
		}
		for _, r := range records {
			unreadable = cmp.Or(unreadable, r.Decrypt(ctx, keys))
		}
	}
	if errors.Is(unreadable, timeline.ErrWrongIdentity) {
		return opts.abandon(verdict, unreadable)
	}
	if !opts.verdictInOutput() {
		err = verdict.WriteText(opts.Stderr)
	}
	writeErr := opts.write(func(w io.Writer) error { return writeRecords(w, opts, verdict, records) })
	return end(verdict, cmp.Or(err, writeErr, unreadable))
}

// resolveTarget returns a verdict only if it had to read the journal.
func resolveTarget(ctx context.Context, opts *Options, target string, identities func() ([]age.Identity, error)) ([]uint64, *evidence.Verdict, error) {
	number, isRef := strings.CutPrefix(strings.TrimSpace(target), timeline.BodyRefPrefix)
	if sequence, err := strconv.ParseUint(number, 10, 64); err == nil && sequence > 0 {
		return []uint64{sequence}, nil, nil
	} else if isRef || strings.Trim(number, "+-.0123456789") == "" {
		return nil, nil, exit.Usagef("%q is not a sequence; they count from 1", target)
	}
	if strings.HasPrefix(target, "ses_") {
		return nil, nil, hint.With(exit.Usagef("%s is a session, not a record", target), "run 'sp audit timeline %s'", target)
	}
	logs, err := opts.open(ctx, timeline.Query{View: timeline.Actions, Filter: timeline.Filter{Operation: number}})
	if err != nil {
		return nil, nil, err
	}
	log := logs[0]
	keys, err := identities()
	if err != nil {
		return nil, log.Verdict, err
	}
	sequences, err := log.Sequences(ctx, keys)
	return sequences, log.Verdict, err
}

func writeRecords(w io.Writer, opts *Options, verdict *evidence.Verdict, records []*timeline.Record) (err error) {
	switch opts.Format {
	case JSON:
		for _, r := range records {
			err = cmp.Or(err, safetext.WriteJSON(w, recordJSON(r)))
		}
	case CSV:
		out := table.NewCSV(w)
		err = out.Write(recordCSVHeader)
		for _, r := range records {
			err = cmp.Or(err, out.Write(recordCSV(r)))
		}
		err = cmp.Or(err, out.Flush())
	default:
		err = verdict.WriteText(w)
		for _, r := range records {
			fmt.Fprintln(w)
			err = cmp.Or(err, writeFacts(w, recordFacts(r, opts.Zone)))
		}
	}
	return err
}
