package share

import (
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add([]byte(header + strings.Repeat("k", entryBytes)))
	f.Add([]byte(header + "short"))
	f.Add([]byte(magic + "v2\n"))
	f.Fuzz(func(t *testing.T, content []byte) {
		keys := Keys{}
		if err := keys.parse(content); err != nil && len(keys) > 0 {
			t.Errorf("%d keys came with %v", len(keys), err)
		}
		for name, key := range keys {
			if !strings.Contains(string(content), string(name[:])+string(key[:])) {
				t.Errorf("the entry %x is not in the file", name)
			}
		}
	})
}
