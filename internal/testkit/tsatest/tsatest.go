// Package tsatest is an RFC 3161 authority on loopback, with the faults of real ones.
package tsatest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	rfc3161 "github.com/digitorus/timestamp"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/checkpoint/timestamp"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// Faults say how an authority misbehaves. The zero value is a sound one.
type Faults struct {
	Status int    // answer with this HTTP status
	Body   []byte // answer with these bytes
	Refuse bool   // reject the request, as RFC 3161 does it

	WrongNonce    bool
	NoNonce       bool
	WrongImprint  bool
	WrongPurpose  bool // sign with a TLS server's certificate
	NoCertificate bool

	Time     time.Time // the clock stands here
	Accuracy time.Duration
	// Expiry ends the certificate. By default it lasts as long as the root.
	Expiry time.Time
}

// An Authority has a root of its own, which is valid from 2000 to 2100.
type Authority struct {
	URL       string
	Roots     []*x509.Certificate
	RootsFile string

	key      *ecdsa.PrivateKey
	mu       sync.Mutex
	faults   Faults
	requests int
}

// New starts an authority, which stops with the test.
func New(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{key: newKey(), RootsFile: filepath.Join(t.TempDir(), "tsa-ca.pem")}
	root := template("Test root")
	root.IsCA = true
	root.KeyUsage = x509.KeyUsageCertSign
	der := must.Get(x509.CreateCertificate(rand.Reader, root, root, a.key.Public(), a.key))
	a.Roots = must.Get(x509.ParseCertificates(der))
	must.OK(t, os.WriteFile(a.RootsFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o600))
	server := httptest.NewServer(http.HandlerFunc(a.serve))
	t.Cleanup(server.Close)
	a.URL = server.URL + "/tsr"
	return a
}

// Inject replaces the faults.
func (a *Authority) Inject(f Faults) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.faults = f
}

// Requests returns how many came since the last call.
func (a *Authority) Requests() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	n := a.requests
	a.requests = 0
	return n
}

// Token returns a token for a checkpoint, as anyone could get it.
func (a *Authority) Token(c checkpoint.Checkpoint, f Faults) []byte {
	return a.Reply(must.Get(timestamp.NewRequest(c)).Query, f)
}

func (a *Authority) serve(w http.ResponseWriter, r *http.Request) {
	a.mu.Lock()
	a.requests++
	f := a.faults
	a.mu.Unlock()
	query, err := io.ReadAll(r.Body)
	if err != nil || r.Header.Get("Content-Type") != "application/timestamp-query" {
		f.Status = http.StatusBadRequest
	}
	w.Header().Set("Content-Type", "application/timestamp-reply")
	if f.Status != 0 {
		w.WriteHeader(f.Status)
	}
	if f.Status == 0 && f.Body == nil {
		f.Body = a.Reply(query, f)
	}
	_, _ = w.Write(f.Body)
}

// Reply answers a request in DER.
func (a *Authority) Reply(query []byte, f Faults) []byte {
	request, err := rfc3161.ParseRequest(query)
	if err != nil || f.Refuse {
		return must.Get(rfc3161.CreateErrorResponse(rfc3161.Rejection, rfc3161.BadRequest))
	}
	reply := rfc3161.Timestamp{
		HashAlgorithm: request.HashAlgorithm, HashedMessage: request.HashedMessage, Nonce: request.Nonce,
		Time: f.Time, Accuracy: f.Accuracy, Policy: asn1.ObjectIdentifier{2, 999, 1},
		AddTSACertificate: request.Certificates && !f.NoCertificate,
	}
	if f.Time.IsZero() {
		reply.Time = time.Now()
	}
	switch {
	case f.WrongNonce:
		reply.Nonce = big.NewInt(1)
	case f.NoNonce:
		reply.Nonce = nil
	case f.WrongImprint:
		reply.HashedMessage[0] ^= 1
	}
	key := newKey()
	return must.Get(reply.CreateResponseWithOpts(a.certify(key, f), key, crypto.SHA256))
}

func (a *Authority) certify(key *ecdsa.PrivateKey, f Faults) *x509.Certificate {
	purpose := asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 8}
	if f.WrongPurpose {
		purpose = asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 3, 1}
	}
	leaf := template("Test authority")
	leaf.KeyUsage = x509.KeyUsageDigitalSignature
	// Only as a raw extension is the purpose marked critical.
	leaf.ExtraExtensions = []pkix.Extension{{
		Id: asn1.ObjectIdentifier{2, 5, 29, 37}, Critical: true, Value: must.Get(asn1.Marshal([]asn1.ObjectIdentifier{purpose})),
	}}
	if !f.Expiry.IsZero() {
		leaf.NotAfter = f.Expiry
	}
	return must.Get(x509.ParseCertificate(must.Get(x509.CreateCertificate(rand.Reader, leaf, a.Roots[0], key.Public(), a.key))))
}

func newKey() *ecdsa.PrivateKey { return must.Get(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func template(name string) *x509.Certificate {
	return &x509.Certificate{
		Subject:               pkix.Name{CommonName: name},
		NotBefore:             time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC),
		NotAfter:              time.Date(2100, 1, 1, 0, 0, 0, 0, time.UTC),
		BasicConstraintsValid: true,
	}
}
