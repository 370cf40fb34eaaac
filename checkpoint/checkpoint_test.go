package checkpoint_test

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/x509"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/note"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

const origin = "example.com/laptop"

var sample = checkpoint.Checkpoint{Origin: origin, Size: 184, Root: sha256.Sum256([]byte("root"))}

func newKey(origin string) (*checkpoint.Signer, *checkpoint.Trust) {
	keyFile, key, err := checkpoint.GenerateKey(origin)
	return must.Get(checkpoint.ParseKey(must.Get(keyFile, err))), &checkpoint.Trust{Origin: origin, Keys: []string{key}}
}

func TestAnyNoteVerifierReadsACheckpoint(t *testing.T) {
	signer, trust := newKey(origin)
	signed := must.Get(signer.Sign(t.Context(), sample))
	n, err := note.Open(signed, note.VerifierList(must.Get(note.NewVerifier(trust.Keys[0]))))
	if want := origin + "\n184\nSBNJTRN+FjG7owHVrKtue7eqdM4RhdRWVl71HXN2d7I=\n"; err != nil || n.Text != want {
		t.Fatalf("got %+v, %v; want the text %q", n, err, want)
	}
	if got, err := trust.Open(signed); got != sample || err != nil {
		t.Errorf("Open = %v, %v", got, err)
	}
}

func TestOpenTellsFailuresApart(t *testing.T) {
	signer, trust := newKey(origin)
	stranger, _ := newKey(origin)
	neighbour, _ := newKey("example.com/other")
	good := string(must.Get(signer.Sign(t.Context(), sample)))
	root := strings.Split(good, "\n")[2]
	for name, test := range map[string]struct {
		signed string
		want   error
	}{
		"changed size":     {strings.Replace(good, "184", "185", 1), checkpoint.ErrBadSignature},
		"unknown signer":   {string(must.Get(stranger.Sign(t.Context(), sample))), checkpoint.ErrUnknownSigner},
		"other origin":     {string(must.Get(neighbour.Sign(t.Context(), checkpoint.Checkpoint{Origin: neighbour.Origin(), Size: 1}))), checkpoint.ErrOtherLog},
		"empty":            {"", checkpoint.ErrMalformed},
		"unsigned":         {sample.Text() + "\n", checkpoint.ErrMalformed},
		"size 0":           {strings.Replace(good, "184", "0", 1), checkpoint.ErrMalformed},
		"leading zero":     {strings.Replace(good, "184", "0184", 1), checkpoint.ErrMalformed},
		"signed size":      {strings.Replace(good, "184", "+184", 1), checkpoint.ErrMalformed},
		"huge size":        {strings.Replace(good, "184", "18446744073709551615", 1), checkpoint.ErrMalformed},
		"short root":       {strings.Replace(good, root, root[4:], 1), checkpoint.ErrMalformed},
		"root's spare bit": {strings.Replace(good, "d7I=", "d7J=", 1), checkpoint.ErrMalformed},
		"extension line":   {strings.Replace(good, "\n\n", "\nmore\n\n", 1), checkpoint.ErrMalformed},
		"control in text":  {"\x1b[2J" + good, checkpoint.ErrMalformed},
		"too large":        {good + "— w " + strings.Repeat("A", checkpoint.MaxNoteBytes) + "\n", checkpoint.ErrMalformed},
		"other signatures": {good + strings.Repeat("— witness.example AAAAAAAA\n", 16), nil},
	} {
		if _, err := trust.Open([]byte(test.signed)); !errors.Is(err, test.want) {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
}

func TestNoChangedByteOpensAsAnotherCheckpoint(t *testing.T) {
	signer, trust := newKey(origin)
	signed := must.Get(signer.Sign(t.Context(), sample))
	for i := range signed {
		changed := bytes.Clone(signed)
		changed[i] ^= 1
		if got, err := trust.Open(changed); err == nil && (got != sample || i < len(sample.Text())) {
			t.Errorf("byte %d changed, and Open = %v", i, got)
		}
	}
}

func TestRetiredKeysStillOpen(t *testing.T) {
	old, trust := newKey(origin)
	current, _ := newKey(origin)
	trust.Keys = append(trust.Keys, current.VerifierKey())
	for _, signer := range []*checkpoint.Signer{old, current} {
		if _, err := trust.Open(must.Get(signer.Sign(t.Context(), sample))); err != nil {
			t.Error(err)
		}
	}
}

func TestSignRefuses(t *testing.T) {
	signer, _ := newKey(origin)
	if _, err := signer.Sign(t.Context(), checkpoint.Checkpoint{Origin: origin}); !errors.Is(err, checkpoint.ErrMalformed) {
		t.Errorf("size 0: %v", err)
	}
	if _, err := signer.Sign(t.Context(), checkpoint.Checkpoint{Origin: "example.com/other", Size: 1}); !errors.Is(err, checkpoint.ErrOtherLog) {
		t.Errorf("another origin: %v", err)
	}
	for _, text := range []string{sample.Text(), sample.Text() + "heartbeat\n", "no newline", "a\x00b\n"} {
		if _, err := signer.SignText(t.Context(), text); err == nil {
			t.Errorf("SignText signed %q", text)
		}
	}
}

func TestOtherNotesAreNotCheckpoints(t *testing.T) {
	signer, trust := newKey(origin)
	const text = "heartbeat\n" + origin + "\n1700000000\n"
	signed := must.Get(signer.SignText(t.Context(), text))
	if got, err := trust.OpenText(signed); got != text || err != nil {
		t.Errorf("OpenText = %q, %v", got, err)
	}
	if _, err := trust.Open(signed); !errors.Is(err, checkpoint.ErrMalformed) {
		t.Errorf("Open: %v", err)
	}
}

func ecdsaSigner(private *ecdsa.PrivateKey, hash func([]byte) []byte) *checkpoint.Signer {
	return must.Get(checkpoint.NewSigner(origin, private.Public(), func(_ context.Context, message []byte) ([]byte, error) {
		return ecdsa.SignASN1(rand.Reader, private, hash(message))
	}))
}

func TestECDSAKeyIDIsTheHashOfItsDER(t *testing.T) {
	for _, curve := range []elliptic.Curve{elliptic.P256(), elliptic.P384(), elliptic.P521()} {
		private := must.Get(ecdsa.GenerateKey(curve, rand.Reader))
		signer := ecdsaSigner(private, func(b []byte) []byte { sum := sha256.Sum256(b); return sum[:] })
		id := sha256.Sum256(must.Get(x509.MarshalPKIXPublicKey(private.Public())))
		if want := fmt.Sprintf("%s+%x+A", origin, id[:4]); !strings.HasPrefix(signer.VerifierKey(), want) {
			t.Errorf("key %s does not begin with %s", signer.VerifierKey(), want)
		}
		trust := checkpoint.Trust{Origin: origin, Keys: []string{signer.VerifierKey()}}
		if _, err := trust.Open(must.Get(signer.Sign(t.Context(), sample))); err != nil {
			t.Error(err)
		}
	}
}

func TestAWrongSignatureIsNeverReturned(t *testing.T) {
	signer := ecdsaSigner(must.Get(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)), func(b []byte) []byte { sum := sha512.Sum384(b); return sum[:] })
	signed, err := signer.Sign(t.Context(), sample)
	if signed != nil || err == nil || errors.Is(err, checkpoint.ErrBadSignature) {
		t.Errorf("Sign = %q, %v; want an error that is not evidence against the log", signed, err)
	}
}

func TestUnusableKeys(t *testing.T) {
	for _, public := range []any{&rsa.PublicKey{}, must.Get(ecdsa.GenerateKey(elliptic.P224(), rand.Reader)).Public(), nil} {
		if key, err := checkpoint.VerifierKey(origin, public); err == nil {
			t.Errorf("%T became %s", public, key)
		}
	}
	if _, _, err := checkpoint.GenerateKey("two words"); err == nil {
		t.Error("a key was made for an origin with a space")
	}
}

func TestParseKey(t *testing.T) {
	keyFile, key, err := checkpoint.GenerateKey(origin)
	saved := "\ufeff\r\n  " + strings.TrimSpace(string(must.Get(keyFile, err))) + " \r\n\r\n"
	if signer, err := checkpoint.ParseKey([]byte(saved)); err != nil || signer.VerifierKey() != key {
		t.Errorf("a key as an editor saves it: %v", err)
	}
	secret := string(keyFile[len(keyFile)-30 : len(keyFile)-10])
	for _, bad := range []string{"", key, string(keyFile[:len(keyFile)-5]), string(keyFile) + string(keyFile)} {
		if _, err := checkpoint.ParseKey([]byte(bad)); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("ParseKey(%q): %v", bad, err)
		}
	}
}

func TestImportsStayLight(t *testing.T) {
	deps := string(must.Get(exec.Command("go", "list", "-deps", ".").Output()))
	for _, heavy := range []string{"sigstore", "protobuf", "net/http", "os/exec", "spoor/internal"} {
		if strings.Contains(deps, heavy) {
			t.Errorf("package checkpoint links %s", heavy)
		}
	}
}

func FuzzParse(f *testing.F) {
	signer, _ := newKey(origin)
	f.Add(must.Get(signer.Sign(f.Context(), sample)))
	f.Fuzz(func(t *testing.T, signed []byte) {
		c, err := checkpoint.Parse(signed)
		if err == nil && (!bytes.HasPrefix(signed, []byte(c.Text()+"\n")) || c.Size == 0 || c.Size > chain.MaxSequence) {
			t.Errorf("%q parsed as %+v", signed, c)
		}
	})
}

func FuzzParseKey(f *testing.F) {
	keyFile, _, err := checkpoint.GenerateKey(origin)
	f.Add(must.Get(keyFile, err))
	f.Fuzz(func(t *testing.T, keyFile []byte) {
		if signer, err := checkpoint.ParseKey(keyFile); err == nil {
			if _, err := signer.SignText(t.Context(), "text\n"); err != nil {
				t.Errorf("a key that parsed cannot sign: %v", err)
			}
		}
	})
}
