package sp

import (
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

func newRecipientCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "recipient",
		Aliases: []string{"recipients"},
		Short:   "Say who can read the journals",
		Example: "  sp vault recipient add \"$(cat security-team.pub)\"\n  sp vault recipient list",
	}
	cmd.AddCommand(
		newRecipientEditCommand("add", "Let an age recipient read the sessions that start from now on", addRecipient),
		newRecipientEditCommand("remove", "Stop a recipient from reading the sessions that start from now on", removeRecipient),
		newRecipientListCommand())
	return cmd
}

type recipientEdit func(list []string, recipient string) ([]string, error)

func newRecipientEditCommand(name, short string, edit recipientEdit) *cobra.Command {
	var flags secret.Flags
	cmd := &cobra.Command{
		Use:     name + " AGE...",
		Short:   short,
		Example: "  sp vault recipient " + name + ` "$(age-keygen -y auditor.txt)"`,
		Args:    cobra.MinimumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return runRecipientEdit(cmd, args, flags, edit) },
	}
	cli.SecretFlags(cmd.Flags(), &flags)
	return cmd
}

func runRecipientEdit(cmd *cobra.Command, args []string, flags secret.Flags, edit recipientEdit) error {
	recipients, err := recipientArguments(args)
	if err != nil {
		return err
	}
	return askAndChangeVault(cmd, flags, func(c *vault.Contents) (err error) {
		for _, recipient := range recipients {
			if c.Recipients, err = edit(c.Recipients, recipient); err != nil {
				return err
			}
		}
		return vault.CheckRecipients(c.Recipients)
	})
}

func addRecipient(list []string, recipient string) ([]string, error) {
	if slices.Contains(list, recipient) {
		return list, nil
	}
	return append(list, recipient), nil
}

func removeRecipient(list []string, recipient string) ([]string, error) {
	switch i := slices.Index(list, recipient); i {
	case -1:
		return nil, hint.With(fmt.Errorf("%.80s is not an audit recipient", recipient), "'sp vault recipient list' shows them")
	case 0:
		return nil, errors.New("that is the home's own audit identity, which stays a recipient")
	default:
		return slices.Delete(list, i, i+1), nil
	}
}

type recipientListOptions struct {
	secret secret.Flags
	json   bool
}

func newRecipientListCommand() *cobra.Command {
	var opts recipientListOptions
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List the audit recipients in the vault, the home's own first",
		Example: "  sp vault recipient list",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runRecipientList(cmd, opts) },
	}
	cmd.Flags().BoolVar(&opts.json, "json", false, "print JSON Lines")
	cli.SecretFlags(cmd.Flags(), &opts.secret)
	return cmd
}

func runRecipientList(cmd *cobra.Command, opts recipientListOptions) error {
	contents, err := askAndReadVault(cmd, opts.secret)
	if err != nil {
		return err
	}
	for i, recipient := range contents.Recipients {
		if opts.json {
			err = safetext.WriteJSON(cmd.OutOrStdout(), map[string]any{"recipient": recipient, "own": i == 0})
		} else {
			_, err = fmt.Fprintln(cmd.OutOrStdout(), recipient)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
