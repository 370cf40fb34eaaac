package action

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

const oneAction = "[actions.a]\ncredential = 'c'\nmethod = 'POST'\nurl = 'https://example.com/'\nreturns = ['a']\n"

func loadText(t *testing.T, text string) error {
	path := filepath.Join(t.TempDir(), "catalog.toml")
	must.OK(t, os.WriteFile(path, []byte(text), 0o600))
	_, _, err := Load(path)
	return err
}

func numbered(format string, count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestACheckStopsAfterAHundredMistakes(t *testing.T) {
	problems, _ := errors.AsType[catalog.Problems](loadText(t, numbered("key%d = 1\n", 40_000)))
	if len(problems) != 101 || !strings.Contains(problems[100].Message, "stopped") {
		t.Errorf("got %d mistakes", len(problems))
	}
}

func TestLimitsOfWorkBindAFileAndNotAVault(t *testing.T) {
	const argument = oneAction + "json = '{a}'\n[actions.a.args.a]\n"
	for want, text := range map[string]string{
		"over 1,024 bytes":       oneAction + "json." + strings.Repeat("k", 1024) + " = 1\n",
		"more than 1000 schemas": argument + "anyOf = [" + numbered("{const = %d},", 1000) + "]\n",
		"patterns are too large": argument + "pattern = '" + strings.Repeat("a{1000}", 1001) + "'\n",
	} {
		if err := loadText(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %.300v, want %q", err, want)
		}
		if _, err := Compile(catalog.Source{Text: text}); err != nil {
			t.Errorf("once stored, %s: %.300v", want, err)
		}
	}
}

func TestARepeatedPatternCountsOnce(t *testing.T) {
	args := numbered("a%d = { pattern = '^[a-z]{1,1000}$' }\n", 1100)
	must.OK(t, loadText(t, oneAction+"json = ["+numbered("'{a%d}',", 1100)+"]\n[actions.a.args]\n"+args))
}

func TestSchemasAreCountedOverTheWholeCatalog(t *testing.T) {
	// The unknown key spares the test the building of each validator.
	args := numbered("a%d = { unknown = 1, anyOf = ["+strings.Repeat("{},", 999)+"] }\n", 61)
	if err := loadText(t, oneAction+"[actions.a.args]\n"+args); err == nil || strings.Count(err.Error(), "more than 60000 schemas") != 1 {
		t.Errorf("got %.300v", err)
	}
}
