package secret

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"filippo.io/age/armor"
	"filippo.io/age/plugin"

	"github.com/spoor-audit/spoor/internal/host/home"
)

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func newKey(t testing.TB) *age.X25519Identity {
	t.Helper()
	key, err := age.GenerateX25519Identity()
	if err != nil {
		t.Fatal(err)
	}
	return key
}

// underPassphrase uses little work, since only the reading is under test.
func underPassphrase(t *testing.T, passphrase, text string) string {
	t.Helper()
	recipient, err := age.NewScryptRecipient(passphrase)
	if err != nil {
		t.Fatal(err)
	}
	recipient.SetWorkFactor(2)
	encrypted, err := Encrypt([]byte(text), recipient)
	if err != nil {
		t.Fatal(err)
	}
	return string(encrypted)
}

func TestPassphraseFile(t *testing.T) {
	for content, want := range map[string]string{
		"a b": "a b", "a b\n": "a b", "a b\r\n": "a b", "\uFEFFa b\r\n": "a b", "\xff\xfea\x00\r\x00\n\x00": "a",
		"a\n\n": "a\n", " a \n": " a ",
	} {
		got, err := Flags{PassphraseFile: fileWith(t, content)}.Read("it")
		if err != nil || got.Kind != Passphrase || string(got.Bytes) != want {
			t.Errorf("%q gave %q, %v", content, got.Bytes, err)
		}
	}
	for content, want := range map[string]string{"": "is empty", "\r\n": "is empty", strings.Repeat("x", 5000): "limit"} {
		if _, err := (Flags{PassphraseFile: fileWith(t, content)}).Read("it"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.10q gave %v", content, err)
		}
	}
}

func TestIdentityFileAsPeopleSaveIt(t *testing.T) {
	key := newKey(t).String()
	var text strings.Builder
	w := armor.NewWriter(&text)
	_, _ = w.Write([]byte(underPassphrase(t, "pw", key)))
	w.Close()
	for name, flags := range map[string]Flags{
		"bare":      {IdentityFile: fileWith(t, key)},
		"Windows":   {IdentityFile: fileWith(t, "\uFEFF# created: today\r\n\r\n  "+key+" \r\n")},
		"encrypted": {IdentityFile: fileWith(t, underPassphrase(t, "pw", key)), PassphraseFile: fileWith(t, "pw\n")},
		"armored":   {IdentityFile: fileWith(t, "\uFEFF\r\n"+strings.ReplaceAll(text.String(), "\n", " \r\n")), PassphraseFile: fileWith(t, "pw")},
	} {
		if got, err := flags.Read("it"); err != nil || got.Kind != Identity || string(got.Bytes) != key+"\n" {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := (Flags{IdentityFile: fileWith(t, text.String()), PassphraseFile: fileWith(t, "other")}).Read("it"); !errors.Is(err, ErrWrong) {
		t.Errorf("a wrong passphrase gave %v", err)
	}
	if _, err := (Flags{IdentityFile: fileWith(t, key), PassphraseFile: fileWith(t, "pw")}).Read("it"); err == nil {
		t.Error("two secrets were accepted")
	}
}

func TestMessagesNeverQuoteASecret(t *testing.T) {
	key := newKey(t).String()
	_, cut := ParseIdentityFile([]byte(key[:len(key)-1]))
	_, misplaced := ParseRecipient(key)
	_, notAge := Stanzas([]byte(key + "\n"))
	for _, err := range []error{cut, misplaced, notAge} {
		if err == nil || strings.Contains(strings.ToUpper(err.Error()), key[16:24]) {
			t.Errorf("got %v", err)
		}
	}
	s := Secret{Passphrase, []byte("hunter2")}
	if got := fmt.Sprintf("%v %s %#v %x", s, s, s, &s); got != strings.TrimSpace(strings.Repeat("(passphrase) ", 4)) {
		t.Errorf("printed as %s", got)
	}
}

func TestEveryKindOfKeyRoundTrips(t *testing.T) {
	hybrid, err := age.GenerateHybridIdentity()
	if err != nil {
		t.Fatal(err)
	}
	classic := newKey(t)
	for identity, public := range map[string]string{classic.String(): classic.Recipient().String(), hybrid.String(): hybrid.Recipient().String()} {
		s, err := ParseIdentityFile([]byte(identity))
		if err != nil {
			t.Fatal(err)
		}
		recipient, err := ParseRecipient(" " + public + "\n")
		if err != nil {
			t.Fatal(err)
		}
		toSecret, _ := s.Encrypt([]byte("text"))
		toPublic, _ := Encrypt([]byte("text"), recipient)
		for _, encrypted := range [][]byte{toSecret, toPublic} {
			if got, err := s.Decrypt(encrypted); string(got) != "text" {
				t.Errorf("got %q, %v", got, err)
			}
			if _, err := Decrypt(encrypted, newKey(t)); !errors.Is(err, ErrWrong) {
				t.Errorf("another key gave %v", err)
			}
		}
	}
}

func TestPlantedWorkFactorIsRefused(t *testing.T) {
	planted := strings.Replace(underPassphrase(t, "pw", "text"), " 2\n", " 22\n", 1)
	if _, err := (Secret{Passphrase, []byte("pw")}).Decrypt([]byte(planted)); err == nil || !strings.Contains(err.Error(), "work factor") {
		t.Errorf("got %v", err)
	}
}

func TestAuditIdentities(t *testing.T) {
	audit, vaultKey := newKey(t), newKey(t)
	session, _ := Encrypt([]byte("session"), audit.Recipient())
	underKey, _ := Encrypt([]byte(audit.String()), vaultKey.Recipient())
	homeWith := func(content string) home.Home {
		h := home.Home(t.TempDir())
		if err := WriteAuditIdentity(h, []byte(content)); err != nil {
			t.Fatal(err)
		}
		return h
	}
	kit, pw := underPassphrase(t, "pw", audit.String()), fileWith(t, "pw")
	for name, c := range map[string]struct {
		home  home.Home
		flags Flags
	}{
		"the home's, by passphrase": {homeWith(kit), Flags{PassphraseFile: pw}},
		"the home's, by identity":   {homeWith(string(underKey)), Flags{IdentityFile: fileWith(t, vaultKey.String())}},
		"plain, with no home":       {"", Flags{IdentityFile: fileWith(t, audit.String())}},
		"plain, beside another":     {homeWith(string(underKey)), Flags{IdentityFile: fileWith(t, audit.String())}},
		"the kit's, home damaged":   {homeWith("garbage"), Flags{IdentityFile: fileWith(t, kit), PassphraseFile: pw}},
	} {
		identities, err := AuditIdentities(c.home, c.flags)
		if err == nil {
			_, err = Decrypt(session, identities...)
		}
		if err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := AuditIdentities(homeWith(kit), Flags{PassphraseFile: fileWith(t, "no")}); !errors.Is(err, ErrWrong) {
		t.Errorf("a wrong passphrase gave %v", err)
	}
	if _, err := AuditIdentities(home.Home(t.TempDir()), Flags{PassphraseFile: pw}); !errors.Is(err, ErrNoAuditIdentity) {
		t.Errorf("an empty home gave %v", err)
	}
}

func FuzzParseIdentityFile(f *testing.F) {
	f.Add([]byte("# comment\r\n" + newKey(f).String()))
	f.Add([]byte(plugin.EncodeIdentity("token", []byte("data")) + "\n"))
	f.Add([]byte("\xff\xfe#\x00"))
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := ParseIdentityFile(text)
		if err != nil {
			return
		}
		again, err := ParseIdentityFile(s.Bytes)
		if err != nil || again.Kind != s.Kind || !bytes.Equal(again.Bytes, s.Bytes) {
			t.Errorf("its own output reads differently: %v", err)
		}
		if recipients, err := s.Recipients(); err != nil || len(recipients) == 0 {
			t.Errorf("no recipients: %v", err)
		}
	})
}
