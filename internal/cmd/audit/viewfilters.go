package audit

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// filterFlags are a [timeline.Filter] as it is typed.
type filterFlags struct {
	filter       timeline.Filter
	since, until string
	states       []string
	textFiles    []string
}

func stateNames() (names []string) {
	for _, state := range timeline.States {
		names = append(names, string(state))
	}
	return names
}

func (f *filterFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.since, "since", "", "only from `TIME` on")
	flags.StringVar(&f.until, "until", "", "only up to `TIME`; a day is included whole")
	flags.StringVar(&f.filter.Session, "session", "", "only the session with this `ID`")
	flags.StringSliceVar(&f.filter.Actions, "action", nil, "only operations with one of these action `NAMES`; * is a wildcard")
	flags.StringSliceVar(&f.filter.Credentials, "credential", nil, "only operations with one of these credential `IDS`; * is a wildcard")
	flags.StringArrayVar(&f.filter.Destinations, "destination", nil, "only operations whose destination contains `TEXT` (repeatable)")
	flags.StringSliceVar(&f.states, "state", nil, "only operations in one of these `STATES`: "+strings.Join(stateNames(), ", "))
	flags.BoolVar(&f.filter.Writes, "writes", false, "only operations that are not read-only")
	flags.StringArrayVar(&f.filter.Texts, "grep", nil, "only rows with `TEXT` anywhere in their records, responses included, in any case (repeatable)")
	flags.StringArrayVar(&f.textFiles, "grep-file", nil, "like --grep for each line of `FILE`, which keeps a secret off the command line; - is stdin")
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(stateNames(), cobra.ShellCompDirectiveNoFileComp)))
}

// parse returns the filter, given the optional SESSION argument.
func (f *filterFlags) parse(args []string, now time.Time) (timeline.Filter, error) {
	filter := f.filter
	for _, session := range args {
		if session == "" || filter.Session != "" && filter.Session != session {
			return filter, exit.Usagef("give one session's id, as SESSION or with --session")
		}
		filter.Session = session
	}
	for _, state := range f.states {
		if state = strings.ToLower(strings.TrimSpace(state)); !slices.Contains(stateNames(), state) {
			return filter, exit.Usagef("no operation is listed as %q; the states are %s", state, strings.Join(stateNames(), ", "))
		}
		filter.States = append(filter.States, event.State(state))
	}
	for _, path := range f.textFiles {
		texts, err := readTexts(path)
		if err != nil {
			return filter, exit.With(exit.Usage, fmt.Errorf("--grep-file: %w", err))
		}
		filter.Texts = append(filter.Texts, texts...)
	}
	since, err := parseTimeFlag("since", f.since, now)
	if err != nil {
		return filter, err
	}
	until, err := parseTimeFlag("until", f.until, now)
	filter.Since, filter.Until = since.Start, until.End
	if !filter.Until.IsZero() && !filter.Since.Before(filter.Until) {
		err = exit.Usagef("--since %s is later than --until %s", f.since, f.until)
	}
	return filter, err
}

// readTexts returns the lines of a file, without the spaces around them.
func readTexts(path string) (texts []string, err error) {
	const maxBytes = 1 << 20
	if path == "-" {
		path = "/dev/stdin"
	}
	content, err := file.ReadText(path, maxBytes)
	if err != nil {
		return nil, err
	}
	// Searching for something else than was meant would look like a clean result.
	if !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		return nil, hint.With(fmt.Errorf("%s is not text", path), "save it as UTF-8")
	}
	for line := range strings.Lines(string(content)) {
		if text := strings.TrimSpace(line); text != "" {
			texts = append(texts, text)
		}
	}
	if len(texts) == 0 {
		return nil, hint.With(fmt.Errorf("%s is empty", path), "put each text to look for on a line of its own")
	}
	return texts, nil
}

func parseTimeFlag(name, text string, now time.Time) (span timeline.Span, err error) {
	if text == "" {
		return span, nil
	}
	if span, err = timeline.ParseSpan(text, now); err != nil {
		err = exit.Usagef("--%s: %w", name, err)
	}
	return span, err
}
