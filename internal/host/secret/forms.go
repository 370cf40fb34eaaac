package secret

import (
	"slices"

	"golang.org/x/text/unicode/norm"
)

// formsToTry returns the ways in which another keyboard or editor may have
// written a passphrase: "é" is one code point or two. The given bytes come first,
// since each try costs a run of scrypt. ASCII has only one form.
func formsToTry(passphrase string) []string {
	forms := []string{passphrase}
	for _, form := range []norm.Form{norm.NFC, norm.NFD, norm.NFKC, norm.NFKD} {
		if other := form.String(passphrase); !slices.Contains(forms, other) {
			forms = append(forms, other)
		}
	}
	return forms
}

// formToStore keeps the given bytes, so that the age tool opens the file with
// them too. A mix of forms is composed, since [formsToTry] could not guess it.
func formToStore(passphrase string) string {
	if norm.NFD.IsNormalString(passphrase) {
		return passphrase
	}
	return norm.NFC.String(passphrase)
}
