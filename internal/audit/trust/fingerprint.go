package trust

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/checkpoint"
)

// Fingerprint is for two people to compare. It covers the origin, record 1 and
// the keys, and nothing that one copy of the file may have and another not.
func Fingerprint(t *checkpoint.Trust) string {
	lines := slices.Concat([]string{"spoor fingerprint v1", t.Origin, t.FirstDigest.String()}, slices.Sorted(slices.Values(t.Keys)))
	sum := sha256.Sum256([]byte(strings.Join(lines, "\n") + "\n"))
	var groups []string
	for group := range slices.Chunk(sum[:16], 2) {
		groups = append(groups, fmt.Sprintf("%x", group))
	}
	return strings.Join(groups, "-")
}
