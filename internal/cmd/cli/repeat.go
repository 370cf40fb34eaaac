package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// A single is the value of a flag that holds only one. It notices when a second
// replaces the first, which pflag allows in silence.
type single struct {
	pflag.Value
	given, replaced bool
}

// Set compares parsed values, so that 60m and 1h are the same.
func (s *single) Set(text string) error {
	before := s.String()
	if err := s.Value.Set(text); err != nil {
		return err
	}
	if s.given && s.String() != before {
		s.replaced = true
	}
	s.given = true
	return nil
}

// watchRepeats prepares a command's own flags for [checkRepeats].
func watchRepeats(cmd *cobra.Command) {
	watch := func(flag *pflag.Flag) {
		switch flag.Value.(type) {
		case pflag.SliceValue, *single:
		default:
			flag.Value = &single{Value: flag.Value}
		}
	}
	cmd.Flags().VisitAll(watch)
	cmd.PersistentFlags().VisitAll(watch)
}

// checkRepeats refuses a command line that lost a value. It quotes none, since
// one may be a secret.
func checkRepeats(cmd *cobra.Command) (err error) {
	cmd.Flags().Visit(func(flag *pflag.Flag) {
		if value, ok := flag.Value.(*single); ok && value.replaced {
			err = exit.Usagef("--%s takes one value, and was given different ones", flag.Name)
		}
	})
	return err
}
