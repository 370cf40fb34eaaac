package program

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"strings"

	"github.com/spoor-audit/spoor/chain"
)

// The Makefile sets these with -ldflags -X.
var version, commit string

// Version describes this build and the journal format that it writes.
func Version() string {
	version, commit := version, commit
	if info, ok := debug.ReadBuildInfo(); ok {
		if strings.HasPrefix(info.Main.Version, "v") {
			version = cmp.Or(version, info.Main.Version)
		}
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				commit = cmp.Or(commit, setting.Value)
			}
		}
	}
	return fmt.Sprintf("%s (commit %s, format %d)", cmp.Or(version, "devel"), cmp.Or(commit, "unknown"), chain.Version)
}
