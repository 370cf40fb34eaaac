package testvectors_test

import (
	"encoding/hex"
	"errors"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/testvectors"
	"github.com/spoor-audit/spoor/verify"
)

func digest(t *testing.T, text string) chain.Digest {
	b, err := hex.DecodeString(text)
	if err != nil {
		t.Fatal(err)
	}
	return chain.Digest(b)
}

func TestVerdicts(t *testing.T) {
	vectors := testvectors.All()
	if len(vectors) < 30 {
		t.Fatalf("only %d vectors", len(vectors))
	}
	for _, want := range vectors {
		t.Run(want.Name, func(t *testing.T) {
			var opts verify.Options
			if want.Trust != nil {
				opts.Identity = &verify.Identity{Origin: want.Trust.Origin, FirstDigest: digest(t, want.Trust.FirstDigest)}
			}
			for _, c := range want.Checkpoints {
				opts.Checkpoints = append(opts.Checkpoints, verify.Checkpoint{Size: c.Size, Root: digest(t, c.Root)})
			}
			journal, err := want.Journal()
			if err != nil {
				t.Fatal(err)
			}
			result, err := verify.Journal(t.Context(), journal, opts)
			switch {
			case err != nil:
				if _, newer := errors.AsType[*chain.VersionError](err); !newer || want.Verdict != "none" {
					t.Errorf("no verdict: %v", err)
				}
			case result.Valid():
				if want.Verdict != "valid" || result.Records != want.Records {
					t.Errorf("valid with %d records, want %+v", result.Records, want)
				}
			case string(result.Findings[0].Cause) != want.Cause || result.FirstBroken() != want.FirstBroken:
				t.Errorf("got %+v, want %+v", result.Findings, want)
			}
		})
	}
}
