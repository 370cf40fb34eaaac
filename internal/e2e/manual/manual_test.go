// Package manual_test keeps README.md, docs/ and the commands' help true.
package manual_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// read returns a file of the checkout.
func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testbin.Root(), name))
	must.OK(t, err)
	return string(data)
}

// pages returns the manual's pages, as paths from the top of the checkout.
func pages(t *testing.T) []string {
	t.Helper()
	names := []string{"README.md", "CONTRIBUTING.md"}
	must.OK(t, filepath.WalkDir(filepath.Join(testbin.Root(), "docs"), func(path string, _ os.DirEntry, err error) error {
		if name, _ := filepath.Rel(testbin.Root(), path); strings.HasSuffix(name, ".md") {
			names = append(names, filepath.ToSlash(name))
		}
		return err
	}))
	return names
}

// fenced matches a code block, and captures its language and its content.
var fenced = regexp.MustCompile("(?ms)^ *```(\\w*)\n(.*?)^ *```$")

// Commands in a block of any other language would never be run.
func TestCodeBlocksNameAKnownLanguage(t *testing.T) {
	for _, page := range pages(t) {
		for _, block := range fenced.FindAllStringSubmatch(read(t, page), -1) {
			if !slices.Contains([]string{"sh", "text", "toml", "json", "yaml", "go"}, block[1]) {
				t.Errorf("%s: mark this block sh if it has commands, or text if it is output:\n%s", page, block[0])
			}
		}
	}
}
