package sp

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/client/control"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

func askAndReadVault(cmd *cobra.Command, flags secret.Flags) (*vault.Vault, error) {
	h, err := cli.Home(cmd)
	if err != nil {
		return nil, err
	}
	key, err := vault.Ask(h, flags)
	if err != nil {
		return nil, err
	}
	return vault.Open(h, key)
}

func askAndChangeVault(cmd *cobra.Command, flags secret.Flags, edit func(*vault.Contents) error) error {
	h, err := cli.Home(cmd)
	if err != nil {
		return err
	}
	key, err := vault.Ask(h, flags)
	if err != nil {
		return err
	}
	report, err := control.Client{Home: h}.Change(cmd.Context(), key, edit)
	if err == nil {
		printVaultReport(cmd, report)
	}
	return err
}

func printVaultReport(cmd *cobra.Command, report wire.Report) {
	printBrokerWarnings(cmd, report)
	for _, change := range report.Changes {
		fmt.Fprintln(cmd.OutOrStdout(), safetext.Line(change))
	}
	if len(report.Changes) == 0 {
		fmt.Fprintln(cmd.OutOrStdout(), "the vault is unchanged")
	}
}
