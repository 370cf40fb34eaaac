package doctor

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/audit/signingkey"
	"github.com/spoor-audit/spoor/internal/broker/socket"
	"github.com/spoor-audit/spoor/internal/host/home"
)

const maxModeResults = 10

// checkModes wants every file to be the user's and writable by nobody else, and
// the keys and the socket to be closed to others altogether.
func checkModes(h home.Home) []Result {
	private := []string{h.Vault(), h.AuditIdentity(), h.CheckpointKey(), signingkey.NextPath(h.CheckpointKey()), h.Path(chain.SealKeyPath), socket.Path(h)}
	var results []Result
	root := string(h) + string(filepath.Separator) // the home itself may be a link
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		switch {
		case errors.Is(err, fs.ErrNotExist): // a running broker renames files
		case err != nil:
			results = append(results, failed("modes", err, "make it yours, and readable"))
		case path != root:
			if result := judgeFile(path, info, slices.Contains(private, path)); result.Status != OK {
				results = append(results, result)
			}
		}
		if len(results) == maxModeResults {
			results = append(results, Result{"modes", Fail, "there may be more", "mend these, and run this again"})
			return fs.SkipAll
		}
		return nil
	})
	if results == nil {
		return []Result{{"modes", OK, "every file is yours, and the keys are closed to other users", ""}}
	}
	return results
}

func judgeFile(path string, info fs.FileInfo, private bool) Result {
	quoted, mode := "'"+strings.ReplaceAll(path, "'", `'\''`)+"'", info.Mode().Perm()
	switch owner, link := int(info.Sys().(*syscall.Stat_t).Uid), info.Mode().Type() == fs.ModeSymlink; {
	case owner != os.Geteuid():
		return Result{"modes", Fail, fmt.Sprintf("%s belongs to user %d", path, owner), fmt.Sprintf("as root, run: chown -h %d %s", os.Geteuid(), quoted)}
	case link:
		return Result{"modes", Warn, path + " is a symbolic link", "Spoor makes none; unless you did, find out who did"}
	case private && mode&0o077 != 0:
		return Result{"modes", Fail, fmt.Sprintf("%s has mode %04o", path, mode), "run: chmod 600 " + quoted}
	case mode&0o022 != 0:
		return Result{"modes", Fail, fmt.Sprintf("%s has mode %04o, which lets others change it", path, mode), "run: chmod go-w " + quoted}
	}
	return Result{Status: OK}
}
