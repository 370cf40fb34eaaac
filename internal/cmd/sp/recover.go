package sp

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/client/provision"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

const maxRecoverReason = 4096

const afterRecovery = `
The successor has its own trust file and checkpoint key. Update:
  kit        run 'sp kit -o DIR' with a new folder, hand out the new trust.json, and keep the old kit
  witnesses  register the new origin and key, which 'sp audit key show' prints, and any 'log' line of your policy
  schedule   run 'sp audit schedule' again, which also tries an export; a --key of your own needs 'sp audit key add' first
  monitors   the old log shows as retired once the successor has exported and the auditor has both trust files
Then start the broker. The vault and the audit identity are as they were.
`

type recoverOptions struct {
	provision.RecoverOptions
	secret secret.Flags
}

func newRecoverCommand() *cobra.Command {
	var opts recoverOptions
	cmd := &cobra.Command{
		Use:   "recover --reason TEXT",
		Short: "Set aside a log that cannot go on, and start its successor",
		Long: `Start a successor after damage, a lost seal key, or a restored backup.

The old journal moves, unchanged, to a folder under retired/ in the home, with
its trust file and keys. The successor has a new origin, and its first records
name the old log, what verify found in it, and your reason. Give --store so that
a rollback is among those findings.

It needs the vault's secret, and the broker must be stopped. If it is
interrupted, run it again.`,
		Example: `  sp recover --reason "restored Tuesday's backup after a disk failure" --store s3://audit/spoor`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runRecover(cmd, opts) },
	}
	cmd.Flags().StringVar(&opts.Reason, "reason", "", "why the log cannot go on; this `TEXT` is journalled")
	cmd.Flags().StringVar(&opts.Origin, "origin", "", "the successor's `NAME`, never used before (default the old one with a new random ending)")
	cmd.Flags().StringVar(&opts.Trust, "trust", "", "the old log's trust `FILE` from the kit (default the home's)")
	cli.StoreFlags(cmd.Flags(), &opts.Stores)
	cli.SecretFlags(cmd.Flags(), &opts.secret)
	return cmd
}

func runRecover(cmd *cobra.Command, opts recoverOptions) error {
	if opts.Reason = strings.TrimSpace(opts.Reason); opts.Reason == "" || len(opts.Reason) > maxRecoverReason {
		return exit.Usagef("say why with --reason TEXT, in at most %d bytes", maxRecoverReason)
	}
	if err := checkOriginFlag(cmd, opts.Origin); err != nil {
		return err
	}
	if _, err := opts.Stores.Open(); err != nil {
		return err
	}
	h, err := cli.Home(cmd)
	if err != nil {
		return err
	}
	if opts.Key, err = vault.Ask(h, opts.secret); err != nil {
		return err
	}
	succession, err := provision.Recover(cmd.Context(), h, opts.RecoverOptions)
	if err != nil {
		return err
	}
	printSuccession(cmd, h, succession)
	return nil
}

func printSuccession(cmd *cobra.Command, h home.Home, s *provision.Succession) {
	if s.Resumed {
		fmt.Fprintln(cmd.ErrOrStderr(), "This finished an interrupted recovery, under the reason that was given then.")
	}
	line := func(name, value string) { fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n", name, safetext.Line(value)) }
	line("old origin", cmp.Or(s.Predecessor.Origin, "unknown"))
	line("set aside in", h.Path(s.Predecessor.Folder))
	for _, finding := range s.Predecessor.Findings {
		line("finding", finding)
	}
	if len(s.Predecessor.Findings) == 0 {
		line("findings", "none")
	}
	if !s.RollbackChecked {
		line("rollback", "not checked (no store was compared; if one has more records of the old log, 'sp audit checkpoints' will call it rolled-back)")
	}
	line("new origin", s.Origin)
	fmt.Fprint(cmd.OutOrStdout(), term.Fold(cmd.OutOrStdout(), afterRecovery))
}
