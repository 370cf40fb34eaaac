package checkpoints_test

import (
	"encoding/json"
	"fmt"
	"path"
	"reflect"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/verify"
)

func TestSalvageProvesWhatTheSameLossOnDiskWould(t *testing.T) {
	for name, harm := range map[string]func(s *site, piece, segment string, offset int){
		"gone": func(s *site, piece, segment string, offset int) {
			content := []byte(s.read(segment))
			clear(content[offset:][:len(s.read(piece))])
			s.write(segment, string(content))
			s.remove(piece, 1)
		},
		"changed": func(s *site, piece, segment string, offset int) {
			s.flip(piece, 60)
			s.flip(segment, offset+60)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.env = []string{"SPOOR_STORE=store"}
			for range 12 {
				s.grow("home", 40)
				s.run(0, "export --mirror")
			}
			for _, piece := range s.glob("store/*/pieces/*-actions-*") {
				var pair, offset int
				must.Get(fmt.Sscanf(path.Base(piece), "%d-actions-%d-", &pair, &offset))
				if offset > 0 {
					harm(s, piece, fmt.Sprintf("home/journal/actions/%020d.seg", pair), offset)
					break
				}
			}
			s.run(1, "restore --to nothing", "--partial gives all that is left")
			var onDisk, salvaged struct {
				Proven  []verify.Range
				Partial struct{ Proven []verify.Range }
			}
			must.OK(t, json.Unmarshal([]byte(s.run(1, "verify --json").Stdout), &onDisk))
			must.OK(t, json.Unmarshal([]byte(s.run(1, "restore --partial --json --to a").Stdout), &salvaged))
			if len(onDisk.Proven) < 2 || !reflect.DeepEqual(salvaged.Partial.Proven, onDisk.Proven) {
				t.Errorf("proven on disk: %v, and salvaged: %v", onDisk.Proven, salvaged.Partial.Proven)
			}
			s.run(1, "restore --partial --to b", "restored in part: ", "chain: broken", "proven: 1 to ")
			s.run(1, "timeline --journal b --identity home/identity.txt", "summary:")
		})
	}
}

func TestSalvageNeedsNoListAndNoManifest(t *testing.T) {
	s := newSite(t)
	s.env = []string{"SPOOR_STORE=store"}
	size := s.grow("home", 6000)
	s.run(0, "export --mirror")
	s.run(0, "restore --partial --to whole", fmt.Sprint("restored: sequences 1 to ", size))
	s.remove("store/*/pieces/list-*", 1)
	s.run(0, "restore --partial --to listless", fmt.Sprint("restored: sequences 1 to ", size), "placed by their names")
	size = s.grow("home", 50)
	s.run(0, "export --mirror")
	s.remove("store/*/manifests/*", 1)
	s.run(1, "restore --partial --to newest", fmt.Sprintf("%d of %[1]d records", size))
	s.remove("store/*/manifests", 1)
	s.run(1, "restore --partial --to headless", fmt.Sprintf("%d of %[1]d records", size), "cause: bad-head", fmt.Sprint("proven: 1 to ", size))
}

func TestARestoreThatStopsShortSaysSoFirst(t *testing.T) {
	s := newSite(t)
	s.run(0, "export --store store --mirror")
	size := s.grow("home", 20)
	s.run(0, "export --store store")
	lines := strings.Split(s.run(0, "restore --store store --to evidence").Stdout, "\n")
	if !strings.HasPrefix(lines[2], fmt.Sprint("short: the store's newest checkpoint has ", size)) {
		t.Errorf("%q", lines)
	}
}
