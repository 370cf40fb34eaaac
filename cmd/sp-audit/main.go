// Command sp-audit is "sp audit" alone, with no vault, broker, MCP or SSH code.
package main

import (
	"os"

	"github.com/spoor-audit/spoor/internal/auditcmd"
	"github.com/spoor-audit/spoor/internal/cli"
)

func main() { os.Exit(cli.Run(cli.Root(auditcmd.New("sp-audit")))) }
