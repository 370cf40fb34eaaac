package spcmd

import "github.com/spf13/cobra"

func catalogCommands() []*cobra.Command { return nil }
