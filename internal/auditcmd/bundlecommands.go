package auditcmd

import "github.com/spf13/cobra"

func bundleCommands() []*cobra.Command { return nil }
