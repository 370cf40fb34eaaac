package audit

import (
	"os"
	"path/filepath"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// checkOutput keeps a slip in the name of a file to write from destroying a key, or
// changing the evidence. A file that is there is replaced only if it is empty, or
// if isKind, which may be nil, says that it is of the same kind.
func checkOutput(output string, source evidence.Source, kind string, isKind func() bool) error {
	absolute, err := filepath.Abs(output)
	if err != nil {
		return err
	}
	journal, _ := os.Stat(source.Path) // verifying reports a missing one
	for _, dir := range []string{filepath.Dir(absolute), filepath.Dir(filepath.Dir(absolute))} {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, journal) {
			return exit.Usagef("%s lies inside the journal; write %s elsewhere", output, kind)
		}
	}
	info, err := os.Lstat(absolute)
	switch {
	case err != nil || info.Mode().IsRegular() && info.Size() == 0:
		return nil
	case isKind == nil:
		return exit.Usagef("%s exists; choose another name", output)
	case !info.Mode().IsRegular() || !isKind():
		return exit.Usagef("%s exists and is not %s; choose another name", output, kind)
	}
	return nil
}
