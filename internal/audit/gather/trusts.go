package gather

import (
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// trusts are the trust files that were given, by origin.
type trusts struct {
	named map[string]*checkpoint.Trust
	// earlier are those that a kit keeps of the logs before its own.
	earlier map[string]*checkpoint.Trust
	// sole is the one file that was given for one copy. It applies whatever that claims to be.
	sole *checkpoint.Trust
}

func readTrusts(paths []string, oneCopy bool) (t trusts, err error) {
	t = trusts{named: map[string]*checkpoint.Trust{}, earlier: map[string]*checkpoint.Trust{}}
	var all []*checkpoint.Trust
	if oneCopy && len(paths) == 1 && namesOneFile(paths[0]) {
		t.sole, err = trust.Read(paths[0])
		all = append(all, t.sole)
	} else {
		all, err = trust.ReadAll(paths)
	}
	if err != nil {
		return t, err
	}
	for _, each := range all {
		t.named[each.Origin] = each
	}
	for _, path := range paths {
		for _, file := range earlierFiles(path) {
			// Without its file, a predecessor is shown as not checked.
			if each, err := trust.Read(file); err == nil {
				t.earlier[each.Origin] = each
			}
		}
	}
	return t, nil
}

func namesOneFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return true
	}
	_, err := os.Stat(home.Home(path).Trust())
	return err == nil
}

// earlierFiles takes a kit, its trust.json, or a folder of kits.
func earlierFiles(path string) (files []string) {
	patterns := []string{"trust-*.json", "*/trust-*.json"}
	if dir := filepath.Dir(path); filepath.Clean(path) == home.Home(dir).Trust() {
		path = dir
		patterns = patterns[:1]
	}
	for _, pattern := range patterns {
		names, _ := fs.Glob(os.DirFS(path), pattern) // the patterns are sound
		for _, name := range names {
			files = append(files, filepath.Join(path, name))
		}
	}
	return files
}

// of returns nil if no file names the log.
func (t trusts) of(origin string) *checkpoint.Trust {
	if named := t.named[origin]; named != nil {
		return named
	}
	return t.earlier[origin]
}

func (t trusts) origins() []string { return slices.Sorted(maps.Keys(t.named)) }
