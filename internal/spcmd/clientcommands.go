package spcmd

import (
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/cli"
	"github.com/spoor-audit/spoor/internal/shim"
)

func clientCommands() []*cobra.Command { return []*cobra.Command{newMCPCommand()} }

type mcpOptions struct{ reason string }

func newMCPCommand() *cobra.Command {
	var options mcpOptions
	cmd := &cobra.Command{
		Use:   "mcp",
		Short: "Serve the catalog's actions to an MCP client over stdio",
		Long: `An MCP client starts this command, and is then the process that a person approves.
Let the client start it directly: behind npx or sh -c, the card shows the wrapper.

It holds no secret and never starts a broker. With none running it lists the tools
and answers calls with "unavailable". 'sp setup' writes a client's configuration.`,
		Example: "  sp mcp\n  sp mcp --home /home/me/.local/state/spoor --reason 'nightly release check'",
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return runMCP(cmd, options) },
	}
	cmd.Flags().StringVar(&options.reason, "reason", "", "`TEXT` to show on cards as the client's claimed reason")
	return cmd
}

func runMCP(cmd *cobra.Command, options mcpOptions) error {
	h, err := cli.Home(cmd)
	if err != nil {
		return err
	}
	if cli.IsTerminal(os.Stdin) {
		fmt.Fprintln(cmd.ErrOrStderr(), "sp mcp: waiting for MCP messages; an MCP client should start this command (see 'sp setup')")
	}
	// The SDK makes much garbage for each message, and the live heap is tiny.
	debug.SetGCPercent(400)
	return shim.Run(cmd.Context(), shim.Options{
		Home: h, Reason: options.reason,
		In: cmd.InOrStdin(), Out: cmd.OutOrStdout(), Log: cmd.ErrOrStderr(),
	})
}
