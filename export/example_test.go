package export_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
)

// This example exports a journal and checks it. Then it deletes it, catches that, and gets it back.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "example")
	exitOn(err)
	defer os.RemoveAll(dir)
	journal, trust, signer := newLog(dir, "example.com/laptop")
	stores := []export.Store{folder.New(filepath.Join(dir, "store"))}

	report, err := export.Run(ctx, export.Options{Journal: os.DirFS(journal), Trust: trust, Signer: signer, Stores: stores, Mirror: true})
	exitOn(err)
	exitOn(report.Stores[0].Err)
	fmt.Println("added:", report.Stores[0].Added)

	check := export.VerifyOptions{Journal: os.DirFS(journal), Trust: trust, Stores: stores}
	verdict, err := export.Verify(ctx, check)
	exitOn(err)
	fmt.Println("valid:", verdict.Valid())

	exitOn(os.RemoveAll(journal))
	verdict, err = export.Verify(ctx, check)
	exitOn(err)
	fmt.Println("valid:", verdict.Valid(), "cause:", verdict.Journal.Findings[0].Cause)

	restored, err := export.Restore(ctx, stores[0], trust, journal, "")
	exitOn(err)
	fmt.Println("restored every record:", restored.Checkpoint.Size == report.Checkpoint.Size)
	// Output:
	// added: true
	// valid: true
	// valid: false cause: rolled-back
	// restored every record: true
}

// newLog makes what 'sp init' does: a journal, a trust file and a checkpoint key.
func newLog(dir, origin string) (journal string, trust *checkpoint.Trust, signer *checkpoint.Signer) {
	writer, err := chain.Create(chain.Dir(dir), origin, "", chain.Options{})
	exitOn(err)
	exitOn(writer.Close())
	journal = filepath.Join(dir, chain.JournalPath)
	_, first, err := chain.ReadOrigin(os.DirFS(journal))
	exitOn(err)
	keyFile, verifierKey, err := checkpoint.GenerateKey(origin)
	exitOn(err)
	signer, err = checkpoint.ParseKey(keyFile)
	exitOn(err)
	return journal, &checkpoint.Trust{Origin: origin, FirstDigest: first, Keys: []string{verifierKey}}, signer
}

func exitOn(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
