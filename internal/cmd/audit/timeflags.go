package audit

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
)

func tsaCAFlag(flags *pflag.FlagSet, path *string) {
	flags.StringVar(path, "tsa-ca", "", "check timestamps against the authority's root certificates in `FILE`")
}

// basisFlags adds those that choose the checkpoint of a proof or a bundle.
func basisFlags(cmd *cobra.Command, b *evidence.Basis) {
	flags := cmd.Flags()
	flags.BoolVar(&b.Earliest, "earliest", false, "rest on the first covering checkpoint that is timestamped or cosigned, and not on the newest")
	flags.StringVar(&b.Checkpoint, "checkpoint", "", "rest on the checkpoint of this `NAME` or size, even after a fork")
	flags.StringVar(&b.Policy, "policy", "", "exit 4, and write nothing, unless the checkpoint has the quorum of this tlog-policy `FILE`")
	flags.StringVar(&b.TSACA, "tsa-ca", "", "exit 4, and write nothing, unless the checkpoint has a timestamp that leads to a root in `FILE`")
	cmd.MarkFlagsMutuallyExclusive("earliest", "checkpoint")
}
