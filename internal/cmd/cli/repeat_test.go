package cli_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/internal/cmd/audit"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/cmd/sp"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// parse runs a command line up to the command's own work, and returns its flags.
func parse(root *cobra.Command, path, flags []string) (code int, stderr string, parsed *pflag.FlagSet) {
	cmd, _, _ := root.Find(path)
	cmd.Args = cobra.ArbitraryArgs
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { delete(flag.Annotations, cobra.BashCompOneRequiredFlag) })
	cmd.RunE = func(*cobra.Command, []string) error { return nil }
	var said strings.Builder
	root.SetErr(&said)
	root.SetArgs(slices.Concat(path, flags))
	return cli.Run(root), said.String(), cmd.Flags()
}

func eachFlag(cmd *cobra.Command, visit func(path []string, flag *pflag.Flag)) {
	if cmd.RunE != nil {
		one := func(flag *pflag.Flag) { visit(strings.Fields(cmd.CommandPath())[1:], flag) }
		cmd.LocalFlags().VisitAll(one)
		cmd.InheritedFlags().VisitAll(one)
	}
	for _, sub := range cmd.Commands() {
		eachFlag(sub, visit)
	}
}

func TestNoFlagDropsAValue(t *testing.T) {
	// For each type: a value, the same again, and another.
	samples := map[string][3]string{"bool": {"true", "1", "false"}, "duration": {"1h", "60m", "2h"}}
	for _, program := range []func() *cobra.Command{
		func() *cobra.Command { return cli.Root(sp.New()) },
		func() *cobra.Command { return cli.Root(audit.New("sp-audit")) },
	} {
		eachFlag(program(), func(path []string, flag *pflag.Flag) {
			values, known := samples[flag.Value.Type()]
			if !known {
				values = [3]string{"4711", "4711", "4712"}
			}
			name := "--" + flag.Name
			if code, stderr, _ := parse(program(), path, []string{name + "=" + values[0], name + "=" + values[1]}); code != exit.OK {
				t.Errorf("%s with the same %s twice exited %d: %s", path, name, code, stderr)
			}
			code, stderr, parsed := parse(program(), path, []string{name + "=" + values[0], name + "=" + values[2]})
			if list, isList := parsed.Lookup(flag.Name).Value.(pflag.SliceValue); isList {
				if code != exit.OK || len(list.GetSlice()) != 2 {
					t.Errorf("%s with two %s exited %d and kept %q", path, name, code, list.GetSlice())
				}
			} else if code != exit.Usage || !strings.Contains(stderr, name+" takes one value") || strings.Contains(stderr, "471") {
				t.Errorf("%s with two %s exited %d: %s", path, name, code, stderr)
			}
		})
	}
}

func TestARepeatIsSeenAcrossSpellingsAndPlaces(t *testing.T) {
	for _, line := range []string{"kit -o a --output b", "--home a audit verify --home b", "audit verify --trust a --trust b --trust a"} {
		var stderr strings.Builder
		root := cli.Root(sp.New())
		root.SetErr(&stderr)
		root.SetArgs(strings.Fields(line))
		if code := cli.Run(root); code != exit.Usage || !strings.Contains(stderr.String(), "takes one value") {
			t.Errorf("sp %s exited %d: %s", line, code, stderr.String())
		}
	}
}
