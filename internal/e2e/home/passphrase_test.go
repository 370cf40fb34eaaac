package home_test

import (
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/harness"
)

func TestAPassphraseOpensInEitherNormalForm(t *testing.T) {
	t.Parallel()
	w := harness.Bare(t)
	composed := w.WriteFile("composed", "caf\u00e9 au lait\n")
	decomposed := w.WriteFile("decomposed", "cafe\u0301 au lait\n")
	if out := w.Must("init", "--passphrase-file", decomposed); strings.Contains(out.Stderr, "warning") {
		t.Errorf("init said %s", out.Stderr)
	}
	w.Must("vault", "recipient", "list", "--passphrase-file", composed)
	w.Must("kit", "-o", "kit", "--passphrase-file", composed, "--kit-passphrase-file", w.WriteFile("kit-composed", "\u00fcber alles"))
	w.Must("audit", "timeline", "--identity", "kit/audit-identity.age", "--passphrase-file", w.WriteFile("kit-decomposed", "u\u0308ber alles"))
}

func TestInitWarnsOfBlanksAroundAPassphrase(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"correct horse \n", "correct horse\r\n\r\n"} {
		w := harness.Bare(t)
		out := w.Must("init", "--passphrase-file", w.WriteFile("pass", text))
		if !strings.Contains(out.Stderr, "spaces or blank lines") || strings.Contains(out.Stderr, "horse") {
			t.Errorf("for %q, init said %s", text, out.Stderr)
		}
	}
}
