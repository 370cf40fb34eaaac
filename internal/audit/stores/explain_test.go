package stores

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/hint"
)

func TestExplainGivesTheFirstStoresNextStep(t *testing.T) {
	empty := fmt.Errorf("store a: %w", export.ErrNoCheckpoint)
	denied := hint.With(errors.New("store b: 403"), "check the profile")
	for _, c := range []struct {
		err  error
		want string
	}{
		{errors.Join(errors.New("store c: down"), errors.Join(empty, denied)), "run 'sp audit export'"},
		{errors.Join(denied, empty), "check the profile"},
		{export.ErrChanged, "run 'sp audit verify'"},
		{export.ErrNoMirror, "'sp audit export --mirror'"},
		{hint.With(export.ErrNoMirror, "take a later one"), "take a later one"},
	} {
		if got := Explain(c.err); got.Error() != c.err.Error() || !strings.Contains(hint.Of(got), c.want) {
			t.Errorf("%q has the hint %q, want %q", got, hint.Of(got), c.want)
		}
	}
	if err := Explain(nil); err != nil {
		t.Errorf("nil became %v", err)
	}
}
