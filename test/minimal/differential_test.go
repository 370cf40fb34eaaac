package minimal

import (
	"flag"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/forge"
	"github.com/spoor-audit/spoor/verify"
)

var rounds = flag.Uint64("rounds", 2000, "seeds for the differential test")

func TestBothVerifiersAgree(t *testing.T) {
	seen := map[Verdict]uint64{}
	for c := range forge.Harmed(*rounds) {
		var outside Outside
		if identity := c.Options.Identity; identity != nil {
			checkpoint := c.Options.Checkpoints[0]
			outside = Outside{identity.Origin, identity.FirstDigest[:], map[uint64][]byte{checkpoint.Size: checkpoint.Root[:]}}
		}
		want, records := Verify(c.Log.FS(), outside)
		result, err := verify.Journal(t.Context(), c.Log.FS(), c.Options)
		switch seen[want]++; {
		case (want == None) != (result == nil):
			t.Errorf("%s: %s, but Spoor says %+v, %v\n%s", c.Name, want, result, err, c.About)
		case result != nil && (result.Valid() != (want == Valid) || want == Valid && result.Records != records):
			t.Errorf("%s: %s with %d records, but Spoor reads %d and finds %+v\n%s", c.Name, want, records, result.Records, result.Findings, c.About)
		}
	}
	if t.Log(seen); min(seen[Valid], seen[Broken]) < *rounds/10 {
		t.Error("the mutations are too one-sided to tell much")
	}
}
