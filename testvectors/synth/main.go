// Synth writes a journal of invented but realistic events, for trying out and
// measuring a verifier or a reader.
//
//	go run ./testvectors/synth --out DIR --records N [--seed S] [--pace busy|desk] [--segment-bytes B]
package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

func main() { os.Exit(cli.Run(newCommand())) }

func newCommand() *cobra.Command {
	var (
		out  string
		seed int64
		opts synth.Options
	)
	cmd := &cobra.Command{
		Use:   "synth --out DIR --records N",
		Short: "Write a journal of invented but realistic events",
		Long: `Write a journal of invented but realistic events, through the real writer.

DIR gets journal/, trust.json, checkpoint.key and identity.txt, a plain age
identity that reads the events. Run on the same DIR again, synth appends.`,
		Example:       "  go run ./testvectors/synth --out /tmp/log --records 100000",
		Args:          cobra.NoArgs,
		SilenceErrors: true,
		SilenceUsage:  true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if out == "" {
				return exit.Usagef("give the folder to write with --out")
			}
			opts.Seed = uint64(seed)
			if err := opts.Check(); err != nil {
				return exit.With(exit.Usage, err)
			}
			size, err := synth.Write(out, opts)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "%s has %d records\n", out, size)
			}
			return err
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&out, "out", "", "the `DIR` to write, or to append to")
	flags.IntVar(&opts.Records, "records", 0, "write about `N` records")
	flags.Int64Var(&seed, "seed", 1, "the same `S` gives the same events, under other keys and times")
	flags.StringVar((*string)(&opts.Pace), "pace", string(synth.Busy), "busy seals about every 1,000 records, and desk about every 20")
	flags.Int64Var(&opts.SegmentBytes, "segment-bytes", chain.DefaultSegmentBytes, "rotate when a pair of segments has `B` bytes")
	return cmd
}
