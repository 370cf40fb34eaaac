package sp

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/broker/socket"
	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/client/control"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/host/secret"
)

func newUnlockCommand() *cobra.Command {
	var flags secret.Flags
	cmd := &cobra.Command{
		Use:     "unlock",
		Short:   "Open the vault in the running broker",
		Long:    "Open the vault in the running broker. Each agent still needs its own approval.",
		Example: "  sp unlock\n  sp unlock --identity yubikey.txt",
		Args:    cobra.NoArgs,
		RunE: withBroker(func(cmd *cobra.Command, client control.Client, _ []string) error {
			return runUnlock(cmd, client, flags)
		}),
	}
	cli.SecretFlags(cmd.Flags(), &flags)
	return cmd
}

func runUnlock(cmd *cobra.Command, client control.Client, flags secret.Flags) error {
	// Nobody should type a passphrase only to hear that there is no broker.
	if _, err := client.Snapshot(cmd.Context()); err != nil {
		return err
	}
	return withVaultKey(client, flags, func(key vault.Key) error {
		report, err := client.Unlock(cmd.Context(), key)
		if err == nil {
			printBrokerWarnings(cmd, report)
			fmt.Fprintln(cmd.OutOrStdout(), "unlocked")
		}
		return err
	})
}

func newLockCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "lock",
		Short:   "Close the vault and end every session",
		Long:    "Close the vault and end every session. It needs no secret.",
		Example: "  sp lock",
		Args:    cobra.NoArgs,
		RunE:    withBroker(runLock),
	}
}

func runLock(cmd *cobra.Command, client control.Client, _ []string) error {
	err := client.Lock(cmd.Context())
	if errors.Is(err, socket.ErrNotRunning) {
		// A mistyped home must not pass for a locked one.
		if _, err = vault.ReadPin(client.Home); err == nil {
			fmt.Fprintln(cmd.OutOrStdout(), "locked (the broker is not running)")
		}
	} else if err == nil {
		fmt.Fprintln(cmd.OutOrStdout(), "locked")
	}
	return err
}
