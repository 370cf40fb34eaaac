package bundle

import (
	"crypto/rand"
	"slices"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// Random bytes make the file large, so that it may expand a long way.
func TestPaddingBuysNoFloodOfEntries(t *testing.T) {
	l := closedLog(t)
	d := l.draft("ours")
	d.entries = 1 << 60
	padding := make([]byte, 128<<10)
	rand.Read(padding)
	file := pack(slices.Concat(d.append(nil), (&entry{record: padding}).append(nil), make([]byte, 16<<20)))
	report := must.Get(verifyBytes(file, l.trust, nil))
	if examined := len(report.Findings) + report.Omitted; report.Valid() || examined > len(file)/chain.DigestBytes+1 {
		t.Errorf("examined %d entries in a file of %d bytes", examined, len(file))
	}
}
