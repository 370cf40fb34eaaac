package audit

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/internal/audit/signingkey"
	"github.com/spoor-audit/spoor/internal/audit/view"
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

var formatsByExtension = map[string]string{".json": view.JSON, ".jsonl": view.JSON, ".csv": view.CSV, ".html": view.HTML, ".htm": view.HTML}

// chooseFormat settles what --format, --json and the name after -o ask for.
func chooseFormat(command string, formats []string, format string, json bool, output string) (string, error) {
	format = strings.ToLower(format)
	if json && format != "" && format != view.JSON {
		return "", exit.Usagef("--json and --format %s contradict each other", format)
	} else if json {
		format = view.JSON
	}
	format = cmp.Or(format, formatsByExtension[strings.ToLower(filepath.Ext(output))], view.Table)
	if !slices.Contains(formats, format) {
		return "", exit.Usagef("%s has no format %q; it has %s", command, format, strings.Join(formats, ", "))
	}
	return format, nil
}
