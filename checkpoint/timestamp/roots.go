package timestamp

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
)

// MaxRootsBytes bounds a file of roots. A system's whole set is smaller.
const MaxRootsBytes = 1 << 20

const pemBegin = "-----BEGIN CERTIFICATE-----"

// ParseRoots reads certificates in PEM, or one in DER. Each of them is trusted,
// whether it is a root, an intermediate or the authority's own.
func ParseRoots(data []byte) ([]*x509.Certificate, error) {
	if len(data) > MaxRootsBytes {
		return nil, fmt.Errorf("it is larger than %d bytes", MaxRootsBytes)
	}
	if root, err := x509.ParseCertificate(data); err == nil {
		return []*x509.Certificate{root}, nil
	}
	var roots []*x509.Certificate
	// Left to itself, pem.Decode would skip a garbled certificate in silence.
	for i, text := range bytes.Split(data, []byte(pemBegin))[1:] {
		block, _ := pem.Decode(unindent(append([]byte(pemBegin), text...)))
		if block == nil {
			return nil, fmt.Errorf("certificate %d is cut short or garbled", i+1)
		}
		root, err := x509.ParseCertificate(block.Bytes)
		if err != nil {
			return nil, fmt.Errorf("certificate %d: %w", i+1, err)
		}
		roots = append(roots, root)
	}
	if len(roots) == 0 {
		return nil, errors.New("it holds no certificate, in PEM or in DER")
	}
	return roots, nil
}

// unindent undoes what pasting from a page or a mail does to the lines.
func unindent(text []byte) (plain []byte) {
	for _, line := range bytes.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' }) {
		plain = append(plain, bytes.TrimSpace(line)...)
		plain = append(plain, '\n')
	}
	return plain
}
