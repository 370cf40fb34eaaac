package export

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"sync"
	"sync/atomic"
)

const (
	// maxObjects bounds one listing. It is a checkpoint a minute for nearly four years.
	maxObjects = 2_000_000
	// workers is how many requests go to one store at a time.
	workers = 16
)

// A shelf is the part of a store that belongs to one log.
type shelf struct {
	store Store
	dir   string
}

func (s shelf) path(kind, base string) string { return s.dir + "/" + kind + "/" + base }

// wrap names the store in an error.
func (s shelf) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("store %s: %w", s.store, err)
}

// list is [Store.List] of one of the log's folders, with a limit.
func (s shelf) list(ctx context.Context, kind string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		count := 0
		for o, err := range s.store.List(ctx, s.dir+"/"+kind) {
			if count++; count > maxObjects {
				err = fmt.Errorf("%s/%s has more than %d objects, which is the limit", s.dir, kind, maxObjects)
			}
			if !yield(o, err) || err != nil {
				return
			}
		}
	}
}

// listContent leaves out the entries that have nothing to read.
func (s shelf) listContent(ctx context.Context, kind string) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		for o, err := range s.list(ctx, kind) {
			if (err != nil || !o.Folder && !o.DeleteMarker && !isLitter(o.Name)) && !yield(o, err) {
				return
			}
		}
	}
}

// get reads one byte past the limit, so that a parser or a hash refuses an
// object that is too large.
func (s shelf) get(ctx context.Context, o Object, limit int) ([]byte, error) {
	return s.store.Get(ctx, o.Name, o.Version, limit+1)
}

// add reports whether the object is new. A taken name is no error.
func (s shelf) add(ctx context.Context, name string, content []byte) (added bool, err error) {
	err = s.store.Add(ctx, name, content)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	}
	return err == nil, err
}

// inParallel calls do for 0 to n-1, at most limit at a time, and starts no more
// after an error. It returns the first error.
func inParallel(n, limit int, do func(i int) error) error {
	var next atomic.Int64
	var first atomic.Pointer[error]
	var running sync.WaitGroup
	for range min(n, limit) {
		running.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && first.Load() == nil; i = int(next.Add(1)) - 1 {
				if err := do(i); err != nil {
					first.CompareAndSwap(nil, &err)
				}
			}
		})
	}
	running.Wait()
	if err := first.Load(); err != nil {
		return *err
	}
	return nil
}

// forEach calls do for all the items at once, and waits.
func forEach[T any](items []T, do func(T)) {
	var running sync.WaitGroup
	for _, item := range items {
		running.Go(func() { do(item) })
	}
	running.Wait()
}
