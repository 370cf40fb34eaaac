package verify

import (
	"context"
	"io/fs"
)

// Strict runs the strict pass alone.
func Strict(ctx context.Context, fsys fs.FS, opts Options) error {
	return (&pass{fsys: fsys, opts: opts}).run(ctx, opts.From, opts.After)
}

// Diagnose runs the diagnosis alone, whether or not there is damage.
func Diagnose(ctx context.Context, fsys fs.FS, opts Options) (*Result, error) {
	return (&pass{fsys: fsys, opts: opts}).diagnose(ctx, false)
}
