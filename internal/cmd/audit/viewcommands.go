package audit

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/audit/view/report"
)

const viewHelp = `

The journal is verified first. If it is damaged, all that can be read is still
shown, with the gaps and the unproven rows marked, and the exit code is 1. With
--json or CSV the verdict goes to stderr, and each row has its "proof".

Several logs, from copies or from a store's mirror, are merged by time. One that is
damaged or cannot be read does not stop the others.

A time is an age (2h, 3d), a day (yesterday, tuesday, 2026-03-01), a time of day
(14:30), a day and a time, or RFC 3339. An id can be cut to a unique prefix.`

func viewCommands() []*cobra.Command {
	return []*cobra.Command{
		newViewCommand(timeline.Sessions, &cobra.Command{
			Use:   "sessions",
			Short: "List which run of which program had authority",
			Long: `List the sessions: the process that the kernel vouched for, what it claimed to be,
who approved it, and how it ended. A filter on operations picks the sessions that
have such an operation.`,
			Example: `  sp audit sessions --since tuesday --until tuesday
  sp-audit sessions --journal ./journal --identity kit/audit-identity.age --credential deploy-write`,
			Args: cobra.NoArgs,
		}),
		newViewCommand(timeline.Actions, &cobra.Command{
			Use:   "actions",
			Short: "List what agents did, one row for each operation",
			Long: `List the operations, each from its request to its outcome. One that has an intent
and no outcome is indeterminate: it may have run.`,
			Example: `  sp audit actions --since 2h --state denied,indeterminate
  sp audit actions --destination api.example.com --json
  sp audit actions --follow`,
			Args: cobra.NoArgs,
		}),
		newViewCommand(timeline.Timeline, &cobra.Command{
			Use:   "timeline [SESSION]",
			Short: "Tell the story of one session, or of all",
			Long: `Merge both journals in sequence order: connections, approvals, operations, changes
to the vault and ends, under a summary of what stands out.`,
			Example: `  sp audit timeline ses_k3v7
  sp audit timeline --since yesterday --format html -o timeline.html
  sp-audit timeline --journal session.bundle --trust trust.json --identity key.txt`,
			Args: cobra.MaximumNArgs(1),
		}),
		newShowCommand(),
	}
}

func newViewCommand(kind timeline.View, cmd *cobra.Command) *cobra.Command {
	var reading readingFlags
	var filters filterFlags
	cmd.Long += viewHelp
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		err := reading.resolve(cmd)
		if err != nil {
			return err
		}
		query := timeline.Query{View: kind}
		if reading.Format == view.HTML {
			query.BodyBytes, reading.Report = report.BodyBytes, report.Write
		}
		if query.Filter, err = filters.parse(args, time.Now().In(reading.Zone)); err != nil {
			return err
		}
		return view.List(cmd.Context(), &reading.Options, query)
	}
	if kind == timeline.Timeline {
		reading.register(cmd, view.HTML, view.OCSF, view.Timesketch)
	} else {
		reading.register(cmd, view.OCSF, view.Timesketch)
	}
	filters.register(cmd)
	cmd.Flags().BoolVarP(&reading.Follow, "follow", "f", false, "keep printing rows as they are written")
	cmd.Flags().StringVar(&reading.Cursor, "cursor", "", "print only what is new since the last run with this `FILE`; -o then appends")
	return cmd
}

func newShowCommand() *cobra.Command {
	var reading readingFlags
	reading.logs.Alone = true // a sequence counts within one log
	cmd := &cobra.Command{
		Use:   "show SEQUENCE",
		Short: "Print one record in full",
		Long: `Verify the journal and print one record in full. An outcome includes what the agent
was given back.

SEQUENCE is a number, or the body_ref that the agent got, such as activity:8841.
An operation's id, or a unique prefix of it, prints each of its records. Among
several logs, --origin says which one is meant.`,
		Example: `  sp audit show activity:8841
  sp audit show op_d6rj
  sp-audit show 97 --journal ./journal --identity key.txt --json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := reading.resolve(cmd); err != nil {
				return err
			}
			return view.Show(cmd.Context(), &reading.Options, args[0])
		},
	}
	reading.register(cmd)
	return cmd
}
