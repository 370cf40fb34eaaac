package evidence

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// Fill has restore put a journal in the folder, beside its trust file, or leaves
// the folder as it was. The journal comes last and in one step, so a killed run
// can be run again.
func Fill(to home.Home, trust *checkpoint.Trust, restore func(journal string) error) error {
	trustFile, err := trust.Encode()
	if err != nil {
		return err
	}
	created, err := makeEmptyFolder(to, trustFile)
	if err != nil {
		return err
	}
	// One that is there may be the user's only copy.
	hadTrust := anyExists(to.Trust())
	if !hadTrust {
		if err := file.Write(to.Trust(), trustFile, 0o644); err != nil {
			return err
		}
	}
	err = restore(to.Journal())
	if !anyExists(to.Journal()) && !hadTrust {
		_ = os.Remove(to.Trust()) // the next run would not mind it
		if created {
			_ = os.Remove(string(to))
		}
	}
	return stores.Explain(err)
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
		if path := to.Path(entry.Name()); path != to.Trust() {
			err = errors.Join(err, os.RemoveAll(path))
		}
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
