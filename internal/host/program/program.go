// Package program says where the running program is, and which build it is.
package program

import (
	"os"
	"os/exec"
	"path/filepath"
)

// Path returns the absolute path by which others should start this
// program. It prefers the path that it was started by: a package manager keeps
// that link through upgrades, and deletes the file behind it.
func Path() (string, error) {
	actual, err := os.Executable()
	if err != nil {
		return "", err
	}
	if link, err := exec.LookPath(os.Args[0]); err == nil {
		linked, linkedErr := os.Stat(link)
		running, runningErr := os.Stat(actual)
		if linkedErr == nil && runningErr == nil && os.SameFile(linked, running) {
			return filepath.Abs(link)
		}
	}
	return actual, nil
}
