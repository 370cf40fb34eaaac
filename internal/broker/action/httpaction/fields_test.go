package httpaction

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
)

func TestPick(t *testing.T) {
	var document any
	if err := json.Unmarshal([]byte(`{"a":1,"hidden":2,"user":{"login":"x","token":"y"},"none":null,"plain":"text","a.b":3,
		"items":[{"id":1,"t":[{"n":"a","x":0}],"x":0},"stray",{"x":0}],"byName":{"k":{"v":1,"w":2,"x":0}}}`), &document); err != nil {
		t.Fatal(err)
	}
	for paths, want := range map[string]string{
		"a user.login missing.x": `{"a":1,"user":{"login":"x"}}`, "items[].id items.t[].n": `{"items":[{"id":1,"t":[{"n":"a"}]},{}]}`,
		"none.x plain.x": `{"none":null}`, `a\.b`: `{"a.b":3}`, "byName.*.v byName.k.w": `{"byName":{"k":{"v":1,"w":2}}}`,
		"user user.login": `{"user":{"login":"x","token":"y"}}`, "[].a": `{"a":1}`,
	} {
		fields := fieldTree{}
		for path := range strings.FieldsSeq(paths) {
			if !fields.add(path) {
				t.Fatal(path)
			}
		}
		selected, _ := fields.pick(document)
		if got := string(catalog.Encode(selected)); got != want {
			t.Errorf("%s: got %s, want %s", paths, got, want)
		}
	}
}
