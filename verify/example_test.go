package verify_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/spoor-audit/spoor/verify"
)

func ExampleJournal() {
	journal := os.DirFS("../testvectors/journals/flip-payload")
	result, err := verify.Journal(context.Background(), journal, verify.Options{})
	if result == nil {
		log.Fatal("no verdict: ", err)
	}
	for _, f := range result.Findings {
		fmt.Printf("record %d is %s: %s, byte %d\n", f.Sequence, f.Cause, f.File, f.Offset)
	}
	fmt.Println("still proven:", result.Proven)
	// Output:
	// record 23 is modified: actions/00000000000000000017.seg, byte 204
	// still proven: [{1 22} {24 57}]
}

// An older copy is a valid journal. Only a root that was kept elsewhere shows
// that there used to be more.
func ExampleJournal_rollback() {
	ctx := context.Background()
	today, err := verify.Journal(ctx, os.DirFS("../testvectors/journals/closed"), verify.Options{})
	if err != nil {
		log.Fatal(err)
	}
	kept := verify.Checkpoint{Size: today.Head.Size, Root: today.Root}

	older := os.DirFS("../testvectors/journals/rolled-back")
	for _, checkpoints := range [][]verify.Checkpoint{nil, {kept}} {
		result, err := verify.Journal(ctx, older, verify.Options{Checkpoints: checkpoints})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(len(checkpoints), "checkpoints, valid:", result.Valid())
	}
	// Output:
	// 0 checkpoints, valid: true
	// 1 checkpoints, valid: false
}
