package cursor

import (
	"maps"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add([]byte(`{"spoor_cursor":1,"logs":{"a/b":{"size":7,"digest":"` + strings.Repeat("0a", 32) + `","succeeded":true}}}`))
	f.Add([]byte(`{"spoor_cursor":1,"logs":{"a":{"size":0,"digest":""}}}`))
	f.Add([]byte(`{"spoor_cursor":2}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		logs, err := parse(data)
		if err != nil {
			return
		}
		for origin, p := range logs {
			if p.Size == 0 || len(p.Digest) != 64 {
				t.Errorf("%q was accepted at %v", origin, p)
			}
		}
		encoded, err := encode(logs)
		if err != nil {
			t.Fatal(err)
		}
		if again, err := parse(encoded); err != nil || !maps.Equal(logs, again) {
			t.Errorf("%v came back as %v, %v", logs, again, err)
		}
	})
}
