package procid

import (
	"path/filepath"
	"slices"
	"strings"
)

type packagedFile struct {
	path string
	file fileVersion
}

type installedPackage struct{ name, version string }

var packages memo[packagedFile, installedPackage]

// owningPackage asks the system's package manager. Both results are empty if
// no package owns the file.
func owningPackage(path string, file fileVersion) (name, version string) {
	found := packages.lookUp(packagedFile{path, file}, func(ask query) installedPackage { return findPackage(path, ask) })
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
	output, _ := ask(program, append([]string{"--search"}, names...)...) // it fails unless all are found
	for line := range strings.Lines(output) {
		owner, file, _ := strings.Cut(strings.TrimSpace(line), ": ")
		if slices.Contains(names, file) && !strings.Contains(owner, " ") { // not a diversion
			return nameAndVersion(ask(program, "--show", `--showformat=${Package} ${Version}\n`, owner))
		}
	}
	return installedPackage{}
}

func askRPM(path string, ask query) installedPackage {
	return nameAndVersion(ask("/usr/bin/rpm", "--query", "--queryformat", `%{NAME} %{VERSION}-%{RELEASE}\n`, "--file", path))
}

func askPacman(path string, ask query) installedPackage {
	output, ok := ask("/usr/bin/pacman", "--query", "--owns", path)
	_, owner, _ := strings.Cut(output, path+" is owned by ")
	return nameAndVersion(owner, ok)
}

// askAPK reads "PATH is owned by NAME-VERSION-rRELEASE".
func askAPK(path string, ask query) installedPackage {
	output, ok := ask("/sbin/apk", "info", "--who-owns", path)
	_, owner, _ := strings.Cut(output, path+" is owned by ")
	parts := strings.Split(owner, "-")
	if !ok || len(parts) < 3 {
		return installedPackage{}
	}
	return installedPackage{strings.Join(parts[:len(parts)-2], "-"), strings.Join(parts[len(parts)-2:], "-")}
}

// nameAndVersion reads the first line of two words, passing over warnings.
func nameAndVersion(output string, ok bool) installedPackage {
	for line := range strings.Lines(output) {
		if fields := strings.Fields(line); ok && len(fields) == 2 {
			return installedPackage{fields[0], fields[1]}
		}
	}
	return installedPackage{}
}
