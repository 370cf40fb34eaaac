package audit

import "github.com/spf13/cobra"

func jobCommands() []*cobra.Command {
	return []*cobra.Command{
		newScheduleCommand(), newExportJobCommand(), newProveCommand(), newCheckProofCommand(), newKeyCommand(), newAcknowledgeCommand(),
	}
}
