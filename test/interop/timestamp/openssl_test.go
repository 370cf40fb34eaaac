// Package timestamp_test has OpenSSL as the timestamp authority, and as the
// outside check of what Spoor stores.
package timestamp_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/doctest"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/test/rig"
)

const config = `
[req]
distinguished_name = name
[name]
[ca]
basicConstraints = critical, CA:true
keyUsage = critical, keyCertSign
[signer]
basicConstraints = critical, CA:false
keyUsage = critical, digitalSignature
extendedKeyUsage = critical, timeStamping
[tsa]
default_tsa = authority
[authority]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
certs = intermediate.pem
signer_digest = sha256
default_policy = 2.999.1
digests = sha256
accuracy = secs:1, millisecs:500
clock_precision_digits = 3
ordering = yes
tsa_name = yes
ess_cert_id_alg = sha256
`

// makeChain leaves a root, an intermediate and a signer, and another root.
const makeChain = `
certify() { name=$1; shift; openssl req -config tsa.cnf -x509 -nodes -newkey $KEY -subj /CN=$name -keyout $name.key -out $name.pem "$@"; }
certify tsa-ca -extensions ca
certify other-ca -extensions ca
certify intermediate -extensions ca -CA tsa-ca.pem -CAkey tsa-ca.key
certify signer -extensions signer -CA intermediate.pem -CAkey intermediate.key
openssl x509 -in tsa-ca.pem -outform DER -out tsa-ca.der
`

type site struct {
	t   *testing.T
	dir string
}

func (s site) command(script string) *exec.Cmd {
	cmd := exec.Command("/bin/sh", "-ec", script)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "SPOOR_HOME=" + filepath.Join(s.dir, "home"), "AUDIT=" + testbin.Build(s.t, "cmd/sp-audit")}
	return cmd
}

func (s site) start(script string) testbin.Output { return testbin.Run(s.t, s.command(script)) }

func (s site) expect(code int, script, want string) {
	s.t.Helper()
	if out := s.start(script); out.Code != code || !strings.Contains(out.Stdout+out.Stderr, want) {
		s.t.Fatalf("%s\nexited %d, want %d and %q\n%s%s", script, out.Code, code, want, out.Stdout, out.Stderr)
	}
}

func (s site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	query, err := io.ReadAll(r.Body)
	if err == nil {
		err = os.WriteFile(filepath.Join(s.dir, "query"), query, 0o600)
	}
	reply, replyErr := s.command("openssl ts -reply -config tsa.cnf -queryfile query").Output()
	if err != nil || replyErr != nil {
		s.t.Errorf("the authority failed: %v, %v", err, replyErr)
	}
	_, _ = w.Write(reply)
}

func TestOpenSSL(t *testing.T) {
	must.Get(rig.System("openssl", "openssl"))
	for name, key := range map[string]string{"RSA": "rsa:2048", "ECDSA": "ec -pkeyopt ec_paramgen_curve:P-384"} {
		t.Run(name, func(t *testing.T) {
			s := site{t, t.TempDir()}
			must.OK(t, os.WriteFile(filepath.Join(s.dir, "tsa.cnf"), []byte(config), 0o600))
			s.expect(0, "KEY='"+key+"'"+makeChain, "")
			authority := httptest.NewServer(s)
			defer authority.Close()

			export := "$AUDIT export --store store --tsa " + authority.URL
			for range 2 {
				must.Get(synth.Write(filepath.Join(s.dir, "home"), synth.Options{Records: 150}))
				s.expect(4, export+" --tsa-ca other-ca.pem", "unknown authority")
				s.expect(0, export+" --tsa-ca tsa-ca.pem", "added 1 timestamp")
			}
			for _, root := range []string{"tsa-ca.pem", "tsa-ca.der", "intermediate.pem", "signer.pem"} {
				s.expect(0, "$AUDIT verify --store store --tsa-ca "+root, "existed by")
			}
			s.expect(0, "$AUDIT verify --store store --tsa-ca other-ca.pem", "none counts")
			s.expect(0, "$AUDIT prove 97 --store store --earliest -o 97.tlog-proof", "")
			s.expect(0, "$AUDIT check-proof 97.tlog-proof --tsa-ca tsa-ca.pem", "existed by")

			blocks := doctest.Read(t, "docs/timestamps.md")
			block := blocks[slices.IndexFunc(blocks, func(b doctest.Block) bool { return b.Heading == "With OpenSSL" })]
			shell := doctest.Shell{Start: s.start, Replace: []string{"/mnt/backup/spoor", "store"}}
			if printed := shell.Run(t, block); strings.Count(printed, "Verification: OK") != 2 {
				t.Errorf("the manual's commands printed:\n%s", printed)
			}
			s.expect(1, "echo >>checkpoint.txt; openssl ts -verify -data checkpoint.txt -in token.tsr -CAfile tsa-ca.pem", "FAILED")
		})
	}
}
