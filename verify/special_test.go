//go:build unix

package verify_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/forge"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func TestLinksAndPipesAreNotFollowed(t *testing.T) {
	elsewhere := onDisk(t, sample().Final)
	for kind, replace := range map[string]func(path, name string) error{
		"pipe":            func(path, _ string) error { return syscall.Mkfifo(path, 0o600) },
		"link to a copy":  func(path, name string) error { return os.Symlink(filepath.Join(elsewhere, name), path) },
		"link to zeros":   func(path, _ string) error { return os.Symlink("/dev/zero", path) },
		"link to itself":  func(path, _ string) error { return os.Symlink(path, path) },
		"an empty folder": func(path, _ string) error { return os.Mkdir(path, 0o700) },
	} {
		for _, name := range []string{chain.HeadPath, "sessions", "sessions/00000000000000000001.seg", actions2, sample().Final.Head().Pair.ID(chain.Actions).Path()} {
			dir := onDisk(t, sample().Final)
			must.OK(t, os.RemoveAll(filepath.Join(dir, name)))
			must.OK(t, replace(filepath.Join(dir, name), name))
			if result, err := checkLean(t, os.DirFS(dir)); err != nil || result.Valid() {
				t.Errorf("%s as %s: got %+v, %v", name, kind, result, err)
			}
		}
	}
}

// A writer could not clear it away, and would grow past its name.
func TestLinkAsTheNextPair(t *testing.T) {
	for _, log := range []*forge.Log{sample().Early, sample().Final} {
		dir := onDisk(t, log)
		must.OK(t, os.Symlink("/dev/zero", filepath.Join(dir, chain.SegmentID{First: log.Size() + 1}.Path())))
		if result, err := checkLean(t, os.DirFS(dir)); err != nil || result.FirstBroken() != log.Size()+1 {
			t.Errorf("got %+v, %v", result, err)
		}
	}
}
