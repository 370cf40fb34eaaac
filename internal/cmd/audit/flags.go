package audit

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/internal/audit/signingkey"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// refuseEmptyFlags keeps an unset variable in a script from
// quietly dropping a check or a filter, or from choosing another home or key.
func refuseEmptyFlags(cmd *cobra.Command, _ []string) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		} else if flag.Value.Type() != "string" {
			return
		}
		if len(values) == 0 || slices.ContainsFunc(values, func(value string) bool { return strings.TrimSpace(value) == "" }) {
			err = exit.Usagef("--%s is empty", flag.Name)
		}
	})
	return err
}

// keyFlags adds --key and --key-password-file.
func keyFlags(flags *pflag.FlagSet, f *signingkey.Flags) {
	flags.StringVar(&f.Ref, "key", "", "sign with `REF`: a key file, a cosign key file, or a KMS key as PLUGIN://KEY (default the home's checkpoint.key)")
	keyPasswordFlag(flags, f)
}

func keyPasswordFlag(flags *pflag.FlagSet, f *signingkey.Flags) {
	flags.StringVar(&f.PasswordFile, "key-password-file", "", "read a cosign key's password from `FILE` (default $COSIGN_PASSWORD, else a prompt)")
}

func metricsFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "metrics-file", "", "write Prometheus textfile metrics to `FILE`, whatever the outcome")
}
