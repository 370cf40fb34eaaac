package auditcmd

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/internal/cli"
)

// refuseEmptyFlags keeps an unset variable in a script from
// quietly dropping a check, or from choosing another home or key.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		list, isList := flag.Value.(pflag.SliceValue)
		if isList && slices.Contains(list.GetSlice(), "") || flag.Value.Type() == "string" && flag.Value.String() == "" {
			err = cli.Usagef("--%s is empty", flag.Name)
		}
	})
	return err
}
