package main

import (
	"crypto/md5"
	"fmt"
	"regexp"
	"strings"
)

const debianControl = `Package: spoor
Version: %s
Architecture: %s
Maintainer: The Spoor project
Installed-Size: %d
Recommends: ca-certificates
Section: admin
Priority: optional
Description: credential broker for AI agents, with a verifiable journal
 Spoor runs narrow HTTP and SSH actions for MCP agents with credentials that
 they never see, and records them in journals that anyone can verify with no
 key.
`

// deb returns a binary package as deb(5) describes it.
func (r release) deb(t tree, arch string) ([]byte, error) {
	files := debianLayout(t)
	var sums []byte
	var kibibytes int
	for _, name := range files.names() {
		sums = fmt.Appendf(sums, "%x  %s\n", md5.Sum(files[name]), name)
		kibibytes += (len(files[name]) + 1023) / 1024
	}
	fields := fmt.Appendf(nil, debianControl, debianVersion(r.version), arch, kibibytes)
	control, err := tarball(tree{"control": fields, "md5sums": sums}.under("."), r.time)
	if err != nil {
		return nil, err
	}
	data, err := tarball(files.under("."), r.time)
	deb := r.appendMember([]byte("!<arch>\n"), "debian-binary", []byte("2.0\n"))
	deb = r.appendMember(deb, "control.tar.gz", control)
	return r.appendMember(deb, "data.tar.gz", data), err
}

func debianLayout(t tree) tree {
	files := tree{}
	for name, content := range t {
		switch {
		case strings.HasPrefix(name, manDir):
			name, content = name+".gz", gzipped(content)
		case strings.HasPrefix(name, zshDir):
			name = "share/zsh/vendor-completions/" + strings.TrimPrefix(name, zshDir)
		case name == docDir+"LICENSE":
			name = docDir + "copyright"
		}
		files["usr/"+name] = content
	}
	return files
}

// appendMember adds a file to an ar archive.
func (r release) appendMember(archive []byte, name string, content []byte) []byte {
	archive = fmt.Appendf(archive, "%-16s%-12d0     0     100644  %-10d`\n%s", name, r.time.Unix(), len(content), content)
	if len(content)%2 == 1 {
		archive = append(archive, '\n')
	}
	return archive
}

// debianVersion keeps the order of versions: commits after a tag sort after
// it, and a pre-release before.
func debianVersion(version string) string {
	version = regexp.MustCompile(`-(\d+)-(g[0-9a-f]+)`).ReplaceAllString(version, "+$1.$2")
	return strings.NewReplacer("-dirty", "+dirty", "-", "~").Replace(version)
}
