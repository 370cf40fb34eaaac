// Package rig installs and starts the outside programs that the interop tests
// and the benchmarks need. A missing program is a failure, never a skip.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"

	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// ToolsDir is the ignored folder that programs are installed into.
// $SPOOR_TOOLS moves it, so that several checkouts can share one.
func ToolsDir() string {
	if dir := os.Getenv("SPOOR_TOOLS"); dir != "" {
		return dir
	}
	return filepath.Join(testbin.Root(), ".tools")
}

// Conda returns a program from a conda-forge package.
func Conda(pkg, program string) (string, error) {
	prefix := filepath.Join(ToolsDir(), "conda", pkg)
	return Install(filepath.Join(prefix, "bin", program), exec.Command("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", pkg))
}

// Go returns the program in a Go package, given as PATH@VERSION.
func Go(pkg string) (string, error) {
	importPath, version, _ := strings.Cut(pkg, "@")
	dir := filepath.Join(ToolsDir(), "go", version)
	cmd := exec.Command("go", "install", pkg)
	cmd.Env = append(os.Environ(), "GOBIN="+dir, "CGO_ENABLED=0")
	return Install(filepath.Join(dir, path.Base(importPath)), cmd)
}

// System returns a program that a Debian package provides.
func System(debianPackage, program string) (string, error) {
	for _, name := range []string{program, "/usr/sbin/" + program, "/lib/systemd/" + program} {
		if found, err := exec.LookPath(name); err == nil {
			return found, nil
		}
	}
	return "", fmt.Errorf("%s is missing; install it with: apt-get install %s", program, debianPackage)
}

// Unpacked returns a file of a Debian package that is not installed, since
// installing it would start a service.
func Unpacked(debianPackage, file string) (string, error) {
	const script = `mkdir -p "$0" && cd "$0" && { apt-get download "$1" || { apt-get update && apt-get download "$1"; }; } && dpkg -x ./*.deb .`
	dir := filepath.Join(ToolsDir(), "deb", debianPackage)
	return Install(filepath.Join(dir, file), exec.Command("sh", "-c", script, dir, debianPackage))
}

// Install runs the command unless the file that it makes is there already.
func Install(file string, cmd *exec.Cmd) (string, error) {
	if err := os.MkdirAll(ToolsDir(), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(filepath.Join(ToolsDir(), filepath.Base(file)+".lock"))
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	if _, err := os.Stat(file); err == nil {
		return file, nil
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%s is missing, and installing it failed: %w\nrun: %s\n%s", filepath.Base(file), err, strings.Join(cmd.Args, " "), output)
	}
	return file, nil
}
