package bundle

import (
	"context"
	"fmt"

	"github.com/spoor-audit/spoor/checkpoint"
)

// ReadKey returns [Report.Key] ahead of [Verify], since a visitor that decrypts
// needs it first. It is nil if the bundle is too damaged to say, which Verify
// reports. A decoder trusts the key only if the key record commits to it.
func ReadKey(ctx context.Context, path string) ([]byte, error) {
	p, err := readPreface(ctx, path)
	return p.key, err
}

// ReadOrigin returns the log that a bundle claims to be from. It is empty if
// that cannot be read, and then [Verify] says why.
func ReadOrigin(ctx context.Context, path string) string {
	p, _ := readPreface(ctx, path)
	claimed, _ := checkpoint.Parse(p.checkpoint)
	return claimed.Origin
}

// readPreface returns the zero preface for one that is damaged.
func readPreface(ctx context.Context, path string) (preface, error) {
	file, size, err := openFile(path)
	if err != nil {
		return preface{}, err
	}
	defer file.Close()
	c, err := openContainer(ctx, file, size)
	if err != nil {
		return preface{}, fmt.Errorf("%s: %w", path, err)
	}
	defer c.close()
	if p, err := c.preface(); err == nil {
		return p, nil
	}
	return preface{}, c.source.err
}
