package main

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const allPlatforms = "linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64"

type platform struct{ os, arch string }

func (r release) writeAll(out string, platforms []string) error {
	packages := tree{}
	for _, name := range platforms {
		if !slices.Contains(strings.Fields(allPlatforms), name) {
			return fmt.Errorf("%q is not one of: %s", name, allPlatforms)
		}
		system, arch, _ := strings.Cut(name, "/")
		fmt.Fprintln(os.Stderr, "building", name)
		built, err := r.packagesFor(platform{system, arch})
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		maps.Copy(packages, built)
	}
	var sums []byte
	for _, name := range packages.names() {
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(packages[name]), name)
	}
	packages["SHA256SUMS"] = sums
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	for name, content := range packages {
		if err := os.WriteFile(filepath.Join(out, name), content, 0o644); err != nil {
			return err
		}
	}
	_, err := os.Stdout.Write(sums)
	return err
}

func (r release) packagesFor(p platform) (tree, error) {
	t, err := r.build(p)
	if err != nil {
		return nil, err
	}
	packages, base := tree{}, fmt.Sprintf("spoor_%s_%s_%s", r.version, p.os, p.arch)
	if p.os == "windows" {
		packages[base+".zip"], err = zipped(t.under(base), r.time)
		return packages, err
	}
	if packages[base+".tar.gz"], err = tarball(t.under(base), r.time); err == nil && p.os == "linux" {
		packages[fmt.Sprintf("spoor_%s_%s.deb", debianVersion(r.version), p.arch)], err = r.deb(t, p.arch)
	}
	return packages, err
}

func (r release) build(p platform) (tree, error) {
	bin, err := os.MkdirTemp("", "spoor-dist")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(bin)
	sources, programs := []string{"./cmd/sp", "./cmd/sp-audit"}, []string{"sp", "sp-audit"}
	if p.os == "windows" {
		sources, programs = sources[1:], []string{"sp-audit.exe"}
	}
	flags := []string{"build", "-trimpath", "-buildvcs=false", "-ldflags", "-s -w " + r.stamp, "-o", bin + "/"}
	if _, err := p.runGo(append(flags, sources...)...); err != nil {
		return nil, err
	}
	t, err := r.newTree(bin, programs)
	if err == nil {
		t[docDir+"THIRD-PARTY-LICENSES"], err = p.licenses(sources)
	}
	return t, err
}

// runGo overrides the settings that would make the output differ between machines.
func (p platform) runGo(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Env = append(os.Environ(), "GOOS="+p.os, "GOARCH="+p.arch, "CGO_ENABLED=0",
		"GOFLAGS=-mod=readonly", "GOWORK=off", "GOEXPERIMENT=", "GOFIPS140=off", "GOAMD64=v1", "GOARM64=v8.0")
	cmd.Stderr = os.Stderr
	return cmd.Output()
}

// licenses gathers the notices of the modules that are linked in.
func (p platform) licenses(sources []string) ([]byte, error) {
	const format = `{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}`
	listing, err := p.runGo(append([]string{"list", "-buildvcs=false", "-deps", "-f", format}, sources...)...)
	if err != nil {
		return nil, err
	}
	var notices []byte
	for _, line := range slices.Compact(slices.Sorted(strings.Lines(string(listing)))) {
		module, dir, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if entry.IsDir() || !isNotice(entry.Name()) {
				continue
			}
			text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			notices = fmt.Appendf(notices, "==> %s: %s\n\n%s\n", module, entry.Name(), text)
		}
	}
	return notices, nil
}

func isNotice(name string) bool {
	return slices.ContainsFunc([]string{"LICENSE", "LICENCE", "COPYING", "NOTICE"}, func(prefix string) bool {
		return strings.HasPrefix(strings.ToUpper(name), prefix)
	})
}
