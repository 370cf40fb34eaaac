// Command sp is Spoor: the broker, its MCP shim and the audit commands.
package main

import (
	"os"

	"github.com/spoor-audit/spoor/internal/cli"
	"github.com/spoor-audit/spoor/internal/spcmd"
)

func main() { os.Exit(cli.Run(cli.Root(spcmd.New()))) }
