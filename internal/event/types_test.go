package event

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func TestEveryTypeIsDeclaredInFullAndInTheManual(t *testing.T) {
	manual := string(must.Get(os.ReadFile("../../docs/events.md")))
	listed := map[Type]bool{}
	for heading, journal := range map[string]chain.Journal{"### Session journal": chain.Sessions, "### Action journal": chain.Actions} {
		_, section, _ := strings.Cut(manual, heading)
		_, section, _ = strings.Cut(section, "|---")
		section, _, _ = strings.Cut(section, "\n\n")
		for _, row := range regexp.MustCompile("(?m)^\\| `(.+?)`").FindAllStringSubmatch(section, -1) {
			name := Type(row[1])
			listed[name] = true
			if d, known := declared[name]; !known || d.journal != journal {
				t.Errorf("docs/events.md has %q under %q, and types.go does not", name, heading)
			}
		}
	}
	for name, d := range declared {
		if !listed[name] {
			t.Errorf("docs/events.md lacks the type %q", name)
		}
		if (d.title != "") != (d.journal == chain.Sessions) {
			t.Errorf("%q has the title %q; each session event needs one, and no action event shows one", name, d.title)
		}
	}
}
