package credential

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"strings"

	"github.com/spoor-audit/spoor/internal/host/file"
)

const maxCertificates = 1 << 20

// ReadCertificates returns the certificates in a PEM or DER file, as PEM. All
// else is dropped, so that a private key beside them is never copied.
func ReadCertificates(path string) (string, error) {
	data, err := file.Read(path, maxCertificates)
	if err != nil {
		return "", err
	}
	if _, err := x509.ParseCertificate(data); err == nil {
		return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: data})), nil
	}
	certificates, _ := splitPEM(data)
	for block, rest := pem.Decode([]byte(certificates)); block != nil; block, rest = pem.Decode(rest) {
		if _, err := x509.ParseCertificate(block.Bytes); err != nil {
			return "", fmt.Errorf("%s: %w", path, err)
		}
	}
	if certificates == "" {
		return "", fmt.Errorf("%s holds no certificate", path)
	}
	return certificates, nil
}

// splitPEM returns the certificates and the private keys in PEM text, however
// an editor has indented it.
func splitPEM(data []byte) (certificates, keys string) {
	var text []byte
	for line := range bytes.Lines(file.CleanText(data)) {
		text = append(append(text, bytes.TrimSpace(line)...), '\n')
	}
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates += string(pem.EncodeToMemory(block))
		} else if strings.HasSuffix(block.Type, "PRIVATE KEY") {
			keys += string(pem.EncodeToMemory(block))
		}
	}
	return certificates, keys
}
