package checkpoint_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// A log signs a checkpoint, and anyone with its trust file opens it.
func Example() {
	keyFile, verifierKey, err := checkpoint.GenerateKey("example.com/laptop")
	if err != nil {
		log.Fatal(err)
	}
	signer, err := checkpoint.ParseKey(keyFile)
	if err != nil {
		log.Fatal(err)
	}
	// A real size and root come from package verify.
	signed, err := signer.Sign(context.Background(), checkpoint.Checkpoint{Origin: "example.com/laptop", Size: 184, Root: chain.Digest{1}})
	if err != nil {
		log.Fatal(err)
	}

	trust := checkpoint.Trust{Origin: "example.com/laptop", Keys: []string{verifierKey}}
	c, err := trust.Open(signed)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(c.Text())
	// Output:
	// example.com/laptop
	// 184
	// AQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA=
}

func ExampleProve() {
	dir := must.Get(os.MkdirTemp("", "example"))
	defer os.RemoveAll(dir)
	w := must.Get(chain.Create(chain.Dir(dir), "example.com/laptop", "", chain.Options{}))
	defer w.Close()
	journal := os.DirFS(filepath.Join(dir, chain.JournalPath))
	signer, trust := newKey("example.com/laptop")
	// The root of a log of one record is that record's digest.
	head := must.Get(chain.ReadHead(journal))
	trust.FirstDigest = head.Digest
	signed := must.Get(signer.Sign(context.Background(), checkpoint.Checkpoint{Origin: trust.Origin, Size: 1, Root: head.Digest}))

	file := must.Get(checkpoint.Prove(journal, 1, signed)).Encode()

	// Checking needs only that file and the trust file.
	proof := must.Get(checkpoint.ParseProof(file))
	c := must.Get(proof.Check(trust))
	fmt.Printf("record %d (%s) is in %s\n", proof.Record.Sequence(), proof.Record.Kind(), c.Origin)
	// Output: record 1 (origin) is in example.com/laptop
}

func ExamplePolicy_Check() {
	north, south := newCosigner("north.example"), newCosigner("south.example")
	policy := must.Get(checkpoint.ParsePolicy(fmt.Appendf(nil, `
witness north %s https://north.example
witness south %s https://south.example
group both all north south
quorum both
`, north.key, south.key)))

	signed, _ := signedSample()
	_, err := policy.Check([]byte(signed + north.line(sample)))
	fmt.Println(err)
	// Output: the witness policy is not met: no cosignature from south
}
