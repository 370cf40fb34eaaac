package procid

import (
	"context"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

const packageQueryTimeout = 5 * time.Second

type packagedFile struct {
	path string
	file fileVersion
}

type installedPackage struct{ name, version string }

var packages memo[packagedFile, installedPackage]

// A query runs a program and returns what it printed, or "" if it failed.
type query func(program string, args ...string) string

// owningPackage asks the system's package manager. Both results are empty if
// no package owns the file.
func owningPackage(path string, file fileVersion) (name, version string) {
	key := packagedFile{path, file}
	found, ok := packages.get(key)
	if !ok {
		ctx, cancel := context.WithTimeout(context.Background(), packageQueryTimeout)
		defer cancel()
		found = findPackage(path, func(program string, args ...string) string {
			// Neither PATH nor a setting in the user's home may choose the answer.
			cmd := exec.CommandContext(ctx, program, args...)
			cmd.Env, cmd.Dir = []string{"LC_ALL=C", "HOME=/nonexistent"}, "/"
			output, err := cmd.Output()
			if err != nil {
				return ""
			}
			return strings.TrimSpace(string(output))
		})
		if ctx.Err() == nil {
			packages.put(key, found)
		}
	}
	return found.name, found.version
}

func findPackage(path string, ask query) installedPackage {
	for _, manager := range []func(string, query) installedPackage{askDpkg, askRPM, askPacman, askAPK} {
		if found := manager(path, ask); found.name != "" {
			return found
		}
	}
	return installedPackage{}
}

func askDpkg(path string, ask query) installedPackage {
	const program = "/usr/bin/dpkg-query"
	if strings.ContainsAny(path, "*?[\\\n") { // dpkg would take it for a pattern
		return installedPackage{}
	}
	// Where /bin is a link to /usr/bin, a package may list either name.
	names := []string{path}
	if short := strings.TrimPrefix(path, "/usr"); short != path {
		if target, err := filepath.EvalSymlinks(short); err == nil && target == path {
			names = append(names, short)
		}
	}
	for _, name := range names {
		for line := range strings.Lines(ask(program, "--search", name)) {
			owner, file, _ := strings.Cut(strings.TrimSpace(line), ": ")
			if slices.Contains(names, file) && !strings.Contains(owner, " ") { // not a diversion
				return nameAndVersion(ask(program, "--show", "--showformat=${Package} ${Version}", owner))
			}
		}
	}
	return installedPackage{}
}

func askRPM(path string, ask query) installedPackage {
	return nameAndVersion(ask("/usr/bin/rpm", "--query", "--queryformat", `%{NAME} %{VERSION}-%{RELEASE}\n`, "--file", path))
}

func askPacman(path string, ask query) installedPackage {
	owner, _ := strings.CutPrefix(ask("/usr/bin/pacman", "--query", "--owns", path), path+" is owned by ")
	return nameAndVersion(owner)
}

// askAPK reads "PATH is owned by NAME-VERSION-rRELEASE".
func askAPK(path string, ask query) installedPackage {
	owner, ok := strings.CutPrefix(ask("/sbin/apk", "info", "--who-owns", path), path+" is owned by ")
	parts := strings.Split(owner, "-")
	if !ok || len(parts) < 3 {
		return installedPackage{}
	}
	return installedPackage{strings.Join(parts[:len(parts)-2], "-"), strings.Join(parts[len(parts)-2:], "-")}
}

func nameAndVersion(output string) installedPackage {
	if fields := strings.Fields(output); len(fields) >= 2 {
		return installedPackage{fields[0], fields[1]}
	}
	return installedPackage{}
}
