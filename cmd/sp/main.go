// Command sp is Spoor: the broker, its MCP shim and the audit commands.
package main

import (
	"os"

	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/cmd/sp"
)

func main() { os.Exit(cli.Run(cli.Root(sp.New()))) }
