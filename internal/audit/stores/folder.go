package stores

import (
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
)

// A folderAddress is an absolute path.
type folderAddress string

func (a folderAddress) open(*Options) export.Store { return folder.New(string(a)) }

func parseFileURL(u *url.URL) (address, error) {
	if u.Host != "" && u.Host != "localhost" || u.RawQuery != "" || u.Opaque != "" {
		return nil, errors.New("a file URL has three slashes and no parameters: file:///PATH")
	}
	if drive := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(drive) != "" {
		return parseFolder(drive)
	}
	return parseFolder(u.Path)
}

func parseFolder(dir string) (address, error) {
	if dir == "" {
		return nil, errors.New("the store's URL is empty")
	}
	// No shell expands the tilde in --store=~/x or in a service's environment.
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return nil, err
		}
		dir = filepath.Join(home, rest)
	}
	dir, err := filepath.Abs(dir)
	return folderAddress(dir), err
}
