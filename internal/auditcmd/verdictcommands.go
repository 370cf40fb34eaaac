package auditcmd

import "github.com/spf13/cobra"

func verdictCommands() []*cobra.Command { return nil }
