package trust

import (
	"crypto/x509"
	"fmt"

	"github.com/spoor-audit/spoor/checkpoint/timestamp"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
)

// ReadTSARoots returns the certificates that --tsa-ca names, or nil if path is empty.
func ReadTSARoots(path string) ([]*x509.Certificate, error) {
	if path == "" {
		return nil, nil
	}
	const next = "--tsa-ca takes the root certificate that the timestamp authority publishes"
	data, err := file.Read(path, timestamp.MaxRootsBytes)
	if err != nil {
		return nil, hint.With(fmt.Errorf("reading the authority's roots: %w", err), next)
	}
	if roots, err := timestamp.ParseRoots(data); err == nil {
		return roots, nil // it may be DER, which is no text to clean
	}
	roots, err := timestamp.ParseRoots(file.CleanText(data))
	if err != nil {
		return nil, hint.With(fmt.Errorf("%s: %w", path, err), next)
	}
	return roots, nil
}
