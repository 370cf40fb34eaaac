package sp

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/client/control"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

func newVaultCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "vault",
		Short:   "Change the vault's secret, and who can read the journals",
		Example: "  sp vault passphrase\n  sp vault recipient add \"$(cat security-team.pub)\"",
	}
	cmd.AddCommand(newVaultPassphraseCommand(), newAuditPassphraseCommand(), newRecipientCommand(), newVaultRepairCommand())
	return cmd
}

type passphraseOptions struct{ old, next secret.Flags }

func newVaultPassphraseCommand() *cobra.Command {
	var opts passphraseOptions
	cmd := &cobra.Command{
		Use:   "passphrase",
		Short: "Change the vault's secret: a passphrase or an age identity",
		Long: `Put the vault under a new passphrase or age identity. If the old secret also
opens the audit identity, that moves to the new one too.

A copy of the vault made earlier still opens with the old secret. If that secret
has leaked, rotate the credentials as well.`,
		Example: `  sp vault passphrase
  sp vault passphrase --new-identity yubikey.txt
  sp vault passphrase --passphrase-file old.txt --new-passphrase-file new.txt`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return runVaultPassphrase(cmd, opts) },
	}
	cli.SecretFlags(cmd.Flags(), &opts.old)
	cli.SecondSecretFlags(cmd.Flags(), &opts.next, "new", "the vault")
	return cmd
}

func runVaultPassphrase(cmd *cobra.Command, opts passphraseOptions) error {
	h, err := cli.Home(cmd)
	if err != nil {
		return err
	}
	old, err := vault.AskSecret(h, opts.old)
	if err != nil {
		return err
	}
	key, err := vault.Unlock(h, old)
	if err != nil {
		return err
	}
	next, err := opts.next.ReadNew("the vault")
	if err != nil {
		return err
	}
	lock, err := vault.NewLock(next)
	if err != nil {
		return err
	}
	// The slow steps come first, so that the two files change close together.
	audit, auditErr := reencryptAuditIdentity(h, old, next)
	report, err := control.Client{Home: h}.ChangeSecret(cmd.Context(), key, lock)
	if err != nil {
		return err
	}
	printVaultReport(cmd, report)
	if errors.Is(auditErr, secret.ErrWrong) {
		term.Sayf(cmd.ErrOrStderr(), "The audit identity has a secret of its own, which stays; 'sp vault audit-passphrase' changes it.")
		return nil
	}
	if auditErr == nil {
		auditErr = secret.WriteAuditIdentity(h, audit)
	}
	if auditErr != nil {
		return hint.With(fmt.Errorf("the vault has its new secret, but the audit identity does not: %w", auditErr),
			"keep the old secret until 'sp vault audit-passphrase' has worked")
	}
	fmt.Fprintln(cmd.OutOrStdout(), "the audit identity opens with the new secret too")
	return nil
}

func reencryptAuditIdentity(h home.Home, old, next secret.Secret) ([]byte, error) {
	file, err := secret.ReadAuditIdentity(h)
	if err != nil {
		return nil, err
	}
	text, err := old.Decrypt(file)
	if err != nil {
		return nil, err
	}
	return next.Encrypt(text)
}

func newAuditPassphraseCommand() *cobra.Command {
	var opts passphraseOptions
	cmd := &cobra.Command{
		Use:   "audit-passphrase",
		Short: "Change the secret that opens the home's audit identity",
		Long: `Put the home's audit identity under a new passphrase or age identity, so that
someone can read the journals without being able to open the vault. The audit
identity itself stays the same, and so do the vault and any kit.`,
		Example: "  sp vault audit-passphrase\n  sp vault audit-passphrase --passphrase-file old.txt --new-passphrase-file new.txt",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runAuditPassphrase(cmd, opts) },
	}
	cli.SecretFlags(cmd.Flags(), &opts.old)
	cli.SecondSecretFlags(cmd.Flags(), &opts.next, "new", "the audit identity")
	return cmd
}

func runAuditPassphrase(cmd *cobra.Command, opts passphraseOptions) error {
	h, err := cli.Home(cmd)
	if err != nil {
		return err
	}
	audit, err := secret.OpenAuditIdentity(h, opts.old)
	if err != nil {
		return err
	}
	next, err := opts.next.ReadNew("the audit identity")
	if err != nil {
		return err
	}
	file, err := next.Encrypt(audit.Bytes)
	if err != nil {
		return err
	}
	if err := secret.WriteAuditIdentity(h, file); err != nil {
		return err
	}
	fmt.Fprintln(cmd.OutOrStdout(), "the audit identity opens with the new secret")
	return nil
}

func newVaultRepairCommand() *cobra.Command {
	var flags secret.Flags
	cmd := &cobra.Command{
		Use:   "repair",
		Short: "Rewrite the plain copies of the recipients and the tool list",
		Long: `Write the plain copies of the audit recipients and of the tool list again from
the vault. 'sp unlock' does the same; this is for when the broker cannot start
because the copy of the recipients is gone or damaged.`,
		Example: "  sp vault repair",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return askAndChangeVault(cmd, flags, func(*vault.Contents) error { return nil })
		},
	}
	cli.SecretFlags(cmd.Flags(), &flags)
	return cmd
}
