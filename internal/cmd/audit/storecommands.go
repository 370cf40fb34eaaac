package audit

import "github.com/spf13/cobra"

func storeCommands() []*cobra.Command {
	return []*cobra.Command{newExportCommand(), newCheckpointsCommand(), newRestoreCommand()}
}
