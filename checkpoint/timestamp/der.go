package timestamp

import (
	"encoding/asn1"
	"errors"
	"fmt"
)

// maxDepth is twice the nesting of a real token.
const maxDepth = 40

// checkEncoding stands before the CMS library. That one reads BER, and lets a
// value run past the end of the one around it, so that a few hundred bytes can
// cost it exponential time and memory.
func checkEncoding(token []byte) error {
	if len(token) > MaxBytes {
		return fmt.Errorf("it is larger than %d bytes", MaxBytes)
	}
	if len(token) == 0 || !isDER(token, maxDepth) {
		return errors.New("it is not an RFC 3161 reply in DER")
	}
	return nil
}

// isDER reports whether data is a row of values, each of which holds its parts whole.
func isDER(data []byte, depth int) bool {
	for len(data) > 0 {
		var value asn1.RawValue
		rest, err := asn1.Unmarshal(data, &value)
		if err != nil || depth == 0 || value.IsCompound && !isDER(value.Bytes, depth-1) {
			return false
		}
		data = rest
	}
	return true
}
