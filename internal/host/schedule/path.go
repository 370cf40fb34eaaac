package schedule

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// BarePath is the least $PATH that any of the schedulers gives a job.
const BarePath = "/usr/bin:/bin"

// SearchPath returns a $PATH in which a job or a daemon finds the plugins that
// this shell finds. It has the given folders, then as many of the shell's as keep
// it within limit bytes, and [BarePath].
func SearchPath(limit int, folders ...string) string {
	bare := strings.Split(BarePath, ":")
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		// A relative folder would mean another one there.
		usable := filepath.IsAbs(folder) && isWritable(folder) && !slices.Contains(folders, folder)
		if usable && len(strings.Join(folders, ":"))+len(folder) < limit {
			folders = append(folders, folder)
		}
	}
	for _, folder := range bare {
		if !slices.Contains(folders, folder) {
			folders = append(folders, folder)
		}
	}
	return strings.Join(folders, ":")
}
