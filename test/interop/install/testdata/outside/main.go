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
	"github.com/spoor-audit/spoor/verify"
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
	stored := export.Read(ctx, stores, trust, nil)
	result := must(verify.Journal(ctx, journal, verify.Options{Checkpoints: stored.Checkpoints}))
	fmt.Printf("valid: %v\ncovered: %v\n", result.Valid(), result.Covered == result.Last)
}
