package event

import (
	"crypto/sha256"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func TestManualHasEveryFieldAndTheDictionary(t *testing.T) {
	manual := string(must.Get(os.ReadFile("../../docs/events.md")))
	if !strings.Contains(manual, fmt.Sprintf("%x", sha256.Sum256(dictionary))) {
		t.Error("docs/events.md gives another hash for the dictionary")
	}
	seen := map[reflect.Type]bool{}
	var check func(reflect.Type)
	check = func(object reflect.Type) {
		seen[object] = true
		for field := range object.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !strings.Contains(manual, "`"+name+"`") {
				t.Errorf("docs/events.md lacks the field %q of %s", name, object.Name())
			}
			if field.Type.Kind() == reflect.Pointer && field.Type.Elem().Kind() == reflect.Struct && !seen[field.Type.Elem()] {
				check(field.Type.Elem())
			}
		}
	}
	check(reflect.TypeFor[Event]())
}
