// Package cosign_test signs checkpoints and reports with a key that cosign made,
// and has cosign check the signature.
package cosign_test

import (
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
	"github.com/spoor-audit/spoor/test/rig"
)

// offline returns both programs, and fails the test if cosign tries to fetch anything.
func offline(t *testing.T) (cosign, audit string) {
	cosign, audit = must.Get(rig.Conda("cosign", "cosign")), testbin.Build(t, "cmd/sp-audit")
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("cosign asked for %s", r.Host)
		w.WriteHeader(http.StatusForbidden)
	}))
	t.Cleanup(proxy.Close)
	t.Setenv("NO_PROXY", "")
	t.Setenv("no_proxy", "")
	t.Setenv("HTTPS_PROXY", proxy.URL)
	return cosign, audit
}

func TestKeyMadeByCosign(t *testing.T) {
	cosign, audit := offline(t)
	for name, password := range map[string]string{"password": "correct horse", "empty password": ""} {
		t.Run(name, func(t *testing.T) {
			t.Chdir(t.TempDir())
			t.Setenv("HOME", t.TempDir())
			t.Setenv("SPOOR_HOME", string(witnesstest.NewLog(t, 10).Home))
			t.Setenv("COSIGN_PASSWORD", password)
			testbin.Expect(t, 0, cosign, "generate-key-pair")
			testbin.Expect(t, 0, audit, "key", "add", "cosign.pub")
			testbin.Expect(t, 0, audit, "export", "--store", "store", "--key", "cosign.key")
			testbin.Expect(t, 0, audit, "verify", "--store", "store")

			text, signature := storedNote(t)
			for code, blob := range []string{text, "x" + text} {
				write(t, "text", blob)
				write(t, "signature", signature)
				// With a key and no log to consult, cosign stays offline.
				testbin.Expect(t, code, cosign, "verify-blob", "--key", "cosign.pub", "--signature", "signature", "--insecure-ignore-tlog", "text")
			}
			t.Setenv("COSIGN_PASSWORD", "wrong")
			testbin.Expect(t, 3, audit, "export", "--store", "store", "--key", "cosign.key")
		})
	}
}

func TestSignedReport(t *testing.T) {
	cosign, audit := offline(t)
	t.Chdir(t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("SPOOR_HOME", string(witnesstest.NewLog(t, 10).Home))
	t.Setenv("COSIGN_PASSWORD", "correct horse")
	testbin.Expect(t, 0, cosign, "generate-key-pair")
	for _, report := range []string{"report.html", "report.json"} {
		testbin.Expect(t, 0, audit, "verify", "--report", report, "--sign-key", "cosign.key")
		check := []string{"verify-blob", "--key", "cosign.pub", "--signature", report + ".sig", "--insecure-ignore-tlog", report}
		testbin.Expect(t, 0, cosign, check...)
		write(t, report, string(must.Get(os.ReadFile(report)))+" ")
		testbin.Expect(t, 1, cosign, check...)
	}
}

// storedNote returns the only checkpoint's text, and its signature less the key ID.
func storedNote(t *testing.T) (text, signature string) {
	names, _ := filepath.Glob("store/*/checkpoints/*")
	if len(names) != 1 {
		t.Fatalf("checkpoints: %q", names)
	}
	signed, err := os.ReadFile(names[0])
	if err != nil {
		t.Fatal(err)
	}
	text, line, _ := strings.Cut(string(signed), "\n— ")
	raw, err := base64.StdEncoding.DecodeString(strings.Fields(line)[1])
	if err != nil {
		t.Fatal(err)
	}
	return text, base64.StdEncoding.EncodeToString(raw[4:])
}

func write(t *testing.T, name, content string) {
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
