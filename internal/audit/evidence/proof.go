package evidence

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/verify"
)

// Prove proves that a record of the journal folder dir is in the stores' newest
// checkpoint. That is no verdict on the journal, which may be damaged elsewhere.
func Prove(dir string, sequence uint64, stored *export.Stored) (*checkpoint.Proof, error) {
	if len(stored.Findings) > 0 {
		return nil, contradicted(errors.New(verdict.Describe(stored.Findings[0])))
	} else if err := stored.Err(); err != nil {
		return nil, stores.Explain(err)
	}
	proof, err := proveRecord(dir, sequence, stored.Signed)
	if err == nil && stored.Shortfall != nil {
		return nil, exit.With(exit.Short, hint.With(stored.Shortfall, "'sp audit export --policy FILE' asks the witnesses again"))
	}
	return proof, err
}

func proveRecord(dir string, sequence uint64, signed []byte) (*checkpoint.Proof, error) {
	c, err := checkpoint.Parse(signed)
	if err != nil {
		return nil, err
	}
	journal := os.DirFS(dir)
	head, err := chain.ReadHead(journal)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, hint.With(fmt.Errorf("no journal with a head at %s", dir), "name the journal with --journal, or run 'sp audit verify'")
	case err != nil:
	case head.Size < c.Size:
		return nil, contradicted(fmt.Errorf("the journal has %d records, and the stored checkpoint %d", head.Size, c.Size))
	case sequence > head.Size:
		return nil, hint.With(fmt.Errorf("there is no record %d: the journal ends at %d", sequence, head.Size), "'sp audit inspect' lists the records")
	case sequence > c.Size:
		return nil, hint.With(fmt.Errorf("record %d is in no checkpoint yet: the newest ends at %d", sequence, c.Size), "run 'sp audit export' first")
	}
	var proof *checkpoint.Proof
	if err == nil {
		proof, err = checkpoint.Prove(journal, sequence, signed)
	}
	if errors.Is(err, chain.ErrDamaged) || errors.Is(err, chain.ErrMalformed) || errors.Is(err, checkpoint.ErrBadProof) || chain.IsAbsent(err) {
		return nil, contradicted(fmt.Errorf("the journal does not match the stored checkpoint: %w", err))
	}
	return proof, err
}

// IsAdopted reports whether a record of the journal folder dir was adopted after
// a crash. A checkpoint covers such a record like any other, so no proof shows it.
func IsAdopted(ctx context.Context, dir string, sequence uint64) (bool, error) {
	result, err := verify.Journal(ctx, os.DirFS(dir), verify.Options{})
	if result == nil {
		return false, fmt.Errorf("cannot tell whether record %d was adopted after a crash: %w", sequence, err)
	}
	return result.IsAdopted(sequence), nil
}

func contradicted(err error) error {
	return exit.With(exit.Failure, hint.With(err, "'sp audit verify --store URL' says what happened"))
}

// ReadProof undoes what mail and editors do to white space, none of which is signed.
func ReadProof(path string) (*checkpoint.Proof, error) {
	saved, err := file.ReadText(path, 3*checkpoint.MaxProofBytes) // UTF-16 doubles it
	if err != nil {
		return nil, fmt.Errorf("reading the proof: %w", err)
	}
	var data []byte
	for line := range bytes.Lines(bytes.TrimSpace(saved)) {
		line = bytes.TrimSpace(line)
		if len(line) > 0 || !bytes.HasSuffix(data, []byte("\n\n")) {
			data = append(append(data, line...), '\n')
		}
	}
	proof, err := checkpoint.ParseProof(data)
	if errors.Is(err, checkpoint.ErrNotProof) {
		return nil, hint.With(fmt.Errorf("%s: %w", path, err), "give a file that 'sp audit prove' wrote; one of a later version needs a newer release")
	}
	return proof, err
}
