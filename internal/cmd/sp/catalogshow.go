package sp

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/term"
)

type catalogShowOptions struct {
	inventoryOptions
	toml bool
}

func newCatalogShowCommand() *cobra.Command {
	var opts catalogShowOptions
	cmd := &cobra.Command{
		Use:   "show",
		Short: "List what agents may ask for",
		Long: `List each action with its destination, its credential, what the agent controls,
how it is approved, and what is journalled.`,
		Example: "  sp catalog show\n  sp catalog show --vault --json\n  sp catalog show --vault --toml > catalog.toml",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runCatalogShow(cmd, opts) },
	}
	opts.register(cmd)
	cmd.Flags().BoolVar(&opts.toml, "toml", false, "print the file that was applied")
	cmd.MarkFlagsMutuallyExclusive("toml", "json")
	return cmd
}

func runCatalogShow(cmd *cobra.Command, opts catalogShowOptions) error {
	inv, compiled, err := opts.read(cmd)
	if err != nil {
		return err
	}
	out, rows := cmd.OutOrStdout(), inv.Actions(compiled)
	if len(rows) == 0 {
		fmt.Fprintln(cmd.ErrOrStderr(), "The catalog is empty; 'sp catalog apply FILE' fills it.")
	}
	if opts.toml {
		text := inv.Catalog.Text
		if term.IsTerminal(out) {
			text = safetext.Lines(strings.ReplaceAll(text, "\t", "    "))
		}
		_, err := fmt.Fprint(out, text)
		return err
	}
	for i, row := range rows {
		if opts.json {
			if err := safetext.WriteJSON(out, row); err != nil {
				return err
			}
			continue
		}
		if i > 0 {
			fmt.Fprintln(out)
		}
		if err := row.WriteText(out); err != nil {
			return err
		}
	}
	return nil
}
