// Command outside exports and verifies a home through the public packages alone.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func main() {
	ctx, home, stores := context.Background(), os.Args[1], []export.Store{folder.New(os.Args[2])}
	journal := os.DirFS(filepath.Join(home, "journal"))
	trust := must(checkpoint.ParseTrust(must(os.ReadFile(filepath.Join(home, "trust.json")))))
	signer := must(checkpoint.ParseKey(must(os.ReadFile(filepath.Join(home, "checkpoint.key")))))

	must(export.Run(ctx, export.Options{Journal: journal, Trust: trust, Signer: signer, Stores: stores}))
	verdict := must(export.Verify(ctx, export.VerifyOptions{Journal: journal, Trust: trust, Stores: stores}))
	fmt.Printf("valid: %v\ncovered: %v\n", verdict.Valid(), verdict.Journal.Covered == verdict.Journal.Last)
	for _, finding := range verdict.Journal.Findings {
		fmt.Println("cause:", finding.Cause)
	}
	if !verdict.Valid() {
		os.Exit(1)
	}
}
