package sigstore_test

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/checkpoint/sigstore"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

var sample = checkpoint.Checkpoint{Origin: "example.com/laptop", Size: 7}

// expectSigns checks a signature against the public key, not the signer's word for it.
func expectSigns(t *testing.T, signer *checkpoint.Signer, public crypto.PublicKey) {
	t.Helper()
	key, err := checkpoint.VerifierKey(sample.Origin, public)
	if err != nil {
		t.Fatal(err)
	}
	signed, err := signer.Sign(t.Context(), sample)
	if err == nil {
		_, err = (&checkpoint.Trust{Origin: sample.Origin, Keys: []string{key}}).Open(signed)
	}
	if err != nil {
		t.Error(err)
	}
}

func TestEncryptedKeyFile(t *testing.T) {
	for _, password := range []string{"correct horse", ""} {
		private, publicPEM, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.StaticPasswordFunc([]byte(password)))
		if err != nil || !strings.Contains(string(private), "ENCRYPTED SIGSTORE") {
			t.Fatalf("%s, %v", private, err)
		}
		public, _ := cryptoutils.UnmarshalPEMToPublicKey(publicPEM)
		signer, err := sigstore.ParseKey(t.Context(), sample.Origin, private, func() ([]byte, error) { return append([]byte(nil), password...), nil })
		if err != nil {
			t.Fatal(err)
		}
		expectSigns(t, signer, public)
		for _, wrong := range []func() ([]byte, error){nil, func() ([]byte, error) { return []byte("wrong"), nil }} {
			if _, err := sigstore.ParseKey(t.Context(), sample.Origin, private, wrong); err == nil {
				t.Error("the key opened without its password")
			}
		}
	}
}

func TestRSAIsRefused(t *testing.T) {
	private, _, err := cryptoutils.GeneratePEMEncodedRSAKeyPair(2048, nil)
	if err == nil {
		_, err = sigstore.ParseKey(t.Context(), sample.Origin, private, nil)
	}
	if !strings.Contains(fmt.Sprint(err), "use Ed25519 or ECDSA") {
		t.Errorf("got %v", err)
	}
}

// kmsKey puts the test plugin in $PATH, and gives it a key.
func kmsKey(t *testing.T, behaviour string, private crypto.PrivateKey) (*checkpoint.Signer, error) {
	t.Helper()
	plugin := testbin.Build(t, "checkpoint/sigstore/testdata/sigstore-kms-pemfile")
	t.Setenv("PATH", filepath.Dir(plugin))
	file, _ := cryptoutils.MarshalPrivateKeyToPEM(private) // an empty file fails later
	path := filepath.Join(t.TempDir(), "key.pem")
	if err := os.WriteFile(path, append([]byte(behaviour+"\n"), file...), 0o600); err != nil {
		t.Fatal(err)
	}
	// The signer must outlive the context that loaded it.
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	return sigstore.KMS(ctx, sample.Origin, "pemfile://"+path)
}

func TestKMSPlugin(t *testing.T) {
	p256, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	_, edwards, _ := ed25519.GenerateKey(rand.Reader)
	for _, private := range []crypto.Signer{p256, edwards} {
		signer, err := kmsKey(t, "", private)
		if err != nil {
			t.Fatal(err)
		}
		expectSigns(t, signer, private.Public())
	}
}

func TestKMSFailures(t *testing.T) {
	_, private, _ := ed25519.GenerateKey(rand.Reader)
	for behaviour, test := range map[string]struct {
		limit time.Duration
		want  string
	}{"mute": {time.Minute, "neither a result nor an error"}, "hang": {50 * time.Millisecond, "did not answer"}} {
		signer, err := kmsKey(t, behaviour, private)
		if err != nil {
			t.Fatal(err)
		}
		ctx, cancel := context.WithTimeout(t.Context(), test.limit)
		_, err = signer.Sign(ctx, sample)
		cancel()
		if !strings.Contains(fmt.Sprint(err), test.want) {
			t.Errorf("%s: got %v", behaviour, err)
		}
	}
	if _, err := sigstore.KMS(t.Context(), sample.Origin, "pemfile://"+filepath.Join(t.TempDir(), "absent")); !strings.Contains(fmt.Sprint(err), "no such file") {
		t.Errorf("the plugin's own error is lost: %v", err)
	}
	if _, err := sigstore.KMS(t.Context(), sample.Origin, "absent://key"); !errors.Is(err, exec.ErrNotFound) {
		t.Errorf("a missing plugin: %v", err)
	}
}
