package synth

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// A hastyDisk skips every sync. Synthetic records need not survive a crash,
// and syncing for each would take hours.
type hastyDisk struct{ chain.Disk }

func (d hastyDisk) SyncDir(string) error { return nil }

func (d hastyDisk) OpenWrite(name string) (chain.DiskFile, error) {
	f, err := d.Disk.OpenWrite(name)
	if err != nil {
		return nil, err
	}
	return hastyFile{f}, nil
}

type hastyFile struct{ chain.DiskFile }

func (hastyFile) Sync() error { return nil }

// syncJournal makes up for the syncs that a hastyDisk skipped.
func syncJournal(h home.Home) error {
	err := filepath.WalkDir(h.Journal(), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return file.SyncDir(path)
		case entry.Type().IsRegular():
			return syncFile(path)
		}
		return nil
	})
	return errors.Join(err, syncFile(h.Path(chain.SealKeyPath)), file.SyncDir(string(h)))
}

func syncFile(path string) error {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
