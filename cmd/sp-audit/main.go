// Command sp-audit is "sp audit" alone, with no vault, broker, MCP or SSH code.
package main

import (
	"os"

	"github.com/spoor-audit/spoor/internal/cmd/audit"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
)

func main() { os.Exit(cli.Run(cli.Root(audit.New("sp-audit")))) }
