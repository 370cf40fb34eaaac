package secret

import (
	"errors"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

const (
	composed   = "Vi\u1ec7t"
	decomposed = "Vie\u0323\u0302t"
	mixed      = "Vi\u00ea\u0323t" // as Windows types it
)

// opens reports whether a file under the exact bytes of stored opens with typed.
func opens(t *testing.T, stored, typed string) bool {
	recipient := must.Get(age.NewScryptRecipient(stored))
	recipient.SetWorkFactor(1)
	_, err := Secret{Passphrase, []byte(typed)}.Decrypt(must.Get(Encrypt(nil, recipient)))
	if err != nil && !errors.Is(err, ErrWrong) {
		t.Fatal(err)
	}
	return err == nil
}

func TestEveryFormOpensEveryOther(t *testing.T) {
	forms := []string{composed, decomposed, mixed}
	for _, chosen := range forms {
		for _, typed := range forms {
			if !opens(t, formToStore(chosen), typed) {
				t.Errorf("%+q does not open %+q", typed, chosen)
			}
		}
		if opens(t, formToStore(chosen), "Viet") {
			t.Errorf("%+q opens without its accents", chosen)
		}
	}
}

// Release 1 stored the bytes as they came.
func TestTheGivenBytesAlwaysOpen(t *testing.T) {
	for _, passphrase := range []string{composed, decomposed, mixed, "\u212b \ufb01", "caf\xe9"} {
		if !opens(t, passphrase, passphrase) {
			t.Errorf("%+q does not open", passphrase)
		}
	}
}

func TestANormalFormIsStoredAsGiven(t *testing.T) {
	for _, passphrase := range []string{composed, decomposed, "\ufb01", "caf\xe9"} {
		if got := formToStore(passphrase); got != passphrase {
			t.Errorf("%+q became %+q", passphrase, got)
		}
	}
}
