package spcmd

import "github.com/spf13/cobra"

func brokerCommands() []*cobra.Command { return nil }
