package evidence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// Restore fills the folder with a journal and its trust file, or leaves it as it
// was. The journal comes last and in one step, so a killed run can be run again.
func Restore(ctx context.Context, store export.Store, trust *checkpoint.Trust, to home.Home, choice string) (*export.Restoration, error) {
	trustFile, err := trust.Encode()
	if err != nil {
		return nil, err
	}
	created, err := makeEmptyFolder(to, trustFile)
	if err != nil {
		return nil, err
	}
	if err := file.Write(to.Trust(), trustFile, 0o644); err != nil {
		return nil, err
	}
	done, err := export.Restore(ctx, store, trust, to.Journal(), choice)
	if !anyExists(to.Journal()) {
		_ = os.Remove(to.Trust()) // the next run would take it away too
		if created {
			_ = os.Remove(string(to))
		}
	}
	return done, stores.Explain(err)
}

// makeEmptyFolder clears away what a killed restore leaves, if there is nothing else.
func makeEmptyFolder(to home.Home, trustFile []byte) (created bool, err error) {
	entries, err := os.ReadDir(string(to))
	if errors.Is(err, fs.ErrNotExist) {
		return true, os.MkdirAll(string(to), 0o700)
	} else if err != nil {
		return false, err
	}
	for _, entry := range entries {
		if !isLeftOver(to, entry.Name(), trustFile) {
			return false, exit.With(exit.Usage, hint.With(fmt.Errorf("%s is not empty", to), "restore into a new folder; what is there may be evidence too"))
		}
	}
	for _, entry := range entries {
		err = errors.Join(err, os.RemoveAll(to.Path(entry.Name())))
	}
	return false, err
}

func isLeftOver(to home.Home, name string, trustFile []byte) bool {
	if to.Path(name) == to.Trust() {
		content, err := file.Read(to.Trust(), checkpoint.MaxTrustBytes)
		return err == nil && bytes.Equal(content, trustFile)
	}
	return strings.HasPrefix(name, ".restoring-") || strings.HasPrefix(name, "."+filepath.Base(to.Trust())+".")
}
