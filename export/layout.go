package export

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/spoor-audit/spoor/verify"
)

// maxLayoutEntries bounds the listing of a log's own folder, which has a handful.
const maxLayoutEntries = 100_000

// A layout says which of its folders a log has. It matters because an empty
// listing proves little: MinIO lists nothing in a folder once an object has
// taken the folder's name, although the objects below can still be fetched.
type layout struct {
	present map[string]bool // nil if the log's own folder cannot be listed
	blocked map[string]bool // an object stands in the folder's place
}

func (l *layout) lacks(kind string) bool { return l != nil && l.present != nil && !l.present[kind] }

// hides reports whether a listing of the folder may leave objects out.
func (l *layout) hides(kind string) bool {
	return l != nil && (l.present == nil || l.blocked[kind] && !l.present[kind])
}

// look lists the log's own folder, and reports the objects that stand where a
// folder should. With lookAbove it checks the folders above even if nothing
// seems hidden, which a routine run spares itself: its policy may forbid that.
func (s *storeScan) look(ctx context.Context, lookAbove bool) error {
	found := &layout{present: map[string]bool{}, blocked: map[string]bool{}}
	objects, listErr := s.listOwnFolder(ctx, found.present)
	empty := len(objects) == 0 && len(found.present) == 0
	if lookAbove || empty {
		above, err := s.findAbove(ctx, empty)
		if err != nil {
			return errors.Join(listErr, err)
		}
		objects = append(objects, above...)
	}
	ownBlocked := slices.ContainsFunc(objects, func(o Object) bool { return o.Name == s.dir })
	if listErr != nil && !ownBlocked {
		return listErr
	}
	if listErr == nil && empty && ownBlocked {
		found.present = nil
		for _, kind := range allDirs {
			objects = append(objects, s.findByName(ctx, s.dir+"/"+kind)...)
		}
	}
	for _, o := range objects {
		listedToo := !empty && (path.Dir(o.Name) != s.dir || found.present[path.Base(o.Name)])
		if o.DeleteMarker && listedToo {
			continue // it has no content, and hides nothing
		}
		if path.Dir(o.Name) == s.dir {
			found.blocked[path.Base(o.Name)] = true
		}
		s.reportInTheWay(o.Name)
	}
	s.layout = found
	return nil
}

// listOwnFolder notes the subfolders, and returns the objects that have one's name.
func (s *storeScan) listOwnFolder(ctx context.Context, present map[string]bool) (objects []Object, err error) {
	count := 0
	for o, err := range s.store.List(ctx, s.dir) {
		count++
		switch base := path.Base(o.Name); {
		case err != nil:
			return nil, err
		case count > maxLayoutEntries:
			return nil, fmt.Errorf("%s has more than %d entries, which is the limit", s.dir, maxLayoutEntries)
		case o.Folder:
			present[base] = true
		case slices.Contains(allDirs, base):
			objects = append(objects, o)
		}
	}
	return objects, nil
}

// findAbove returns the objects in the place of the log's folder, or of one above it.
func (s *storeScan) findAbove(ctx context.Context, seemsEmpty bool) ([]Object, error) {
	objects, err := inTheWay(ctx, s.store, s.dir)
	if errors.Is(err, fs.ErrPermission) {
		if seemsEmpty {
			s.note("these credentials may not look above %s for an object that hides it", s.dir)
		}
	} else if err != nil {
		return nil, err
	}
	if seemsEmpty {
		objects = append(objects, s.findByName(ctx, s.dir)...)
	}
	return objects, nil
}

func inTheWay(ctx context.Context, store Store, dir string) ([]Object, error) {
	if finder, ok := store.(interface {
		InTheWay(context.Context, string) ([]Object, error)
	}); ok {
		return finder.InTheWay(ctx, dir)
	}
	return nil, nil
}

// findByName finds an object that is itself hidden by one further up. A server
// may refuse to say that a name is free, so any error counts as that.
func (s *storeScan) findByName(ctx context.Context, name string) []Object {
	// A folder store gives no content and no error for a subfolder.
	if content, err := s.store.Get(ctx, name, "", 1); err == nil && content != nil {
		return []Object{{Name: name}}
	}
	return nil
}

func (s *storeScan) reportInTheWay(name string) {
	if s.isAcknowledged(name) {
		s.note("%s stands where a folder should; the trust file acknowledges it", name)
		s.skipped++
	} else if f := s.badStore(name); !slices.Contains(s.findings, f) {
		s.findings = append(s.findings, f)
	}
}

func (s logFolder) badStore(name string) verify.Finding {
	detail := fmt.Sprintf("store %s: this object stands where a folder should, and can hide what lies in that", s.store)
	return verify.Finding{Cause: verify.BadStore, Sequence: 1, Through: 1, File: name, Detail: detail}
}

// mayHide reports whether the store could hold a checkpoint that was not seen.
func (s *storeScan) mayHide() bool {
	versions, ok := s.store.(interface{ HidesVersions() bool })
	return ok && versions.HidesVersions() || s.layout.hides(checkpointsDir)
}
