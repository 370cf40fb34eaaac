package manual_test

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|(?m)^\[[^]]+\]: +(\S+)`)
	codeSpan    = regexp.MustCompile("`[^`\n]*`")
	heading     = regexp.MustCompile(`(?m)^#+ +(.*)$`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func prose(t *testing.T, page string) string { return fenced.ReplaceAllString(read(t, page), "") }

// anchors names a page's headings as GitHub does.
func anchors(t *testing.T, page string) (names []string) {
	seen := map[string]int{}
	for _, match := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		name := strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		if seen[name]++; seen[name] > 1 {
			name = fmt.Sprint(name, "-", seen[name]-1)
		}
		names = append(names, name)
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	var fromReadme []string
	for _, page := range pages(t) {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(prose(t, page), "code"), -1) {
			address := match[1] + match[2]
			if strings.Contains(address, "://") {
				continue
			}
			file, anchor, hasAnchor := strings.Cut(address, "#")
			target := page
			if file != "" {
				target = path.Join(path.Dir(page), file)
			}
			if _, err := os.Stat(filepath.Join(testbin.Root(), target)); err != nil || !filepath.IsLocal(target) {
				t.Errorf("%s links to %s, which is not in the checkout", page, address)
			} else if hasAnchor && !slices.Contains(anchors(t, target), anchor) {
				t.Errorf("%s links to %s, but that page has only %q", page, address, anchors(t, target))
			}
			if page == "README.md" {
				fromReadme = append(fromReadme, target)
			}
		}
	}
	for _, page := range pages(t)[1:] {
		if !slices.Contains(fromReadme, page) {
			t.Errorf("README.md does not link to %s", page)
		}
	}
}
