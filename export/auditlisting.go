package export

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/verify"
)

const (
	// recentEntries is how many of a subfolder's newest entries every pass looks at
	// again. They fit on the first page of a listing.
	recentEntries = 40
	// lightEntries is the longest listing that a light worker holds.
	lightEntries = 2000
)

// auditedDirs are in the order in which they are listed. That is the reverse of an
// export's, so that whatever a listed object rests on is listed too.
var auditedDirs = []string{alarmsDir, heartbeatsDir, cosignaturesDir, checkpointsDir, identityDir, manifestsDir}

// entryKey changes if an object is replaced, also in a store without versions.
func entryKey(o Object) string {
	return fmt.Sprintf("%s/%t %s %d", path.Base(o.Name), o.DeleteMarker, o.Version, o.Stored.UnixMilli())
}

func nameInKey(key string) string {
	name, _, _ := strings.Cut(key, "/")
	return name
}

// list lists each subfolder: all of it in a full pass, and else as far as the
// entries that are remembered. It sets apart those that need to be read.
func (p *auditPass) list(ctx context.Context) error {
	listed := map[string][]Object{}
	p.after.Recent = map[string][]string{}
	for _, kind := range auditedDirs {
		folder := p.scan.logFolder
		if p.full && !folder.layout.hides(kind) {
			folder.layout = nil // an export may have made the subfolder since
		}
		recent := p.before.Recent[kind]
		// Statements are named by their hashes, so a new one can come anywhere.
		stops := !p.full && len(recent) >= recentEntries && kind != alarmsDir && kind != identityDir
		for o, err := range folder.list(ctx, kind) {
			if err != nil {
				return err
			}
			if stops && !o.Folder && path.Base(o.Name) > nameInKey(recent[len(recent)-1]) {
				break
			}
			listed[kind] = append(listed[kind], o)
			if p.light && len(listed[kind]) > lightEntries {
				return errHeavy
			}
		}
		listed[kind] = slices.Clip(listed[kind])
		if err := p.compareWithRecent(kind, listed[kind]); err != nil {
			return err
		}
	}
	p.scan.listed = listed
	return nil
}

func (p *auditPass) compareWithRecent(kind string, objects []Object) error {
	missing := map[string]bool{}
	for _, key := range p.before.Recent[kind] {
		missing[key] = true
	}
	recent := []string{}
	for _, o := range objects {
		if o.Folder {
			if p.full {
				p.fresh[kind] = append(p.fresh[kind], o)
			}
			continue
		}
		key := entryKey(o)
		// The versions of one name stay together.
		n := len(recent)
		wanted := n < recentEntries || kind == alarmsDir || kind == identityDir || nameInKey(recent[n-1]) == path.Base(o.Name)
		if wanted && n < lightEntries {
			recent = append(recent, key)
		}
		if p.full || !missing[key] {
			p.fresh[kind] = append(p.fresh[kind], o)
			if name := p.scan.within(o.Name); !o.DeleteMarker && isOwnName(name) && !p.scan.isAcknowledged(o.Name) {
				p.seen = append(p.seen, name)
			}
		}
		delete(missing, key)
	}
	p.after.Recent[kind] = recent
	if len(missing) > 0 && !p.full {
		return errLookAgain
	}
	return nil
}

// findErased compares a full listing with all that was ever seen.
func (p *auditPass) findErased() error {
	s := p.scan
	there := map[string]bool{}
	for _, name := range p.seen {
		there[name] = true
	}
	var gone []string
	visit := func(name string) {
		if !there[name] {
			there[name] = true
			gone = append(gone, name)
		}
	}
	if err := p.memory.eachSeen(s.dir, visit); err != nil {
		return err
	}
	for kind, recent := range p.before.Recent {
		for _, key := range recent {
			if name := kind + "/" + nameInKey(key); isOwnName(name) && strings.Contains(key, "/false ") {
				visit(name)
			}
		}
	}
	// What an object in a folder's place hides is not erased, and is reported as that.
	hidden := func(name string) bool { return s.layout.hides(path.Dir(name)) }
	p.seen = append(p.seen, slices.DeleteFunc(slices.Clone(gone), func(name string) bool { return !hidden(name) })...)
	gone = slices.DeleteFunc(gone, hidden)
	p.seenIsWhole = true

	if len(gone) == 0 {
		return nil
	}
	// To acknowledge a finding is to let go of just what it counted. A bare name
	// does that only once the finding has been reported.
	e := p.erasure(gone)
	if s.isAcknowledged(e.Acknowledge) || s.isAcknowledged(e.File) && slices.ContainsFunc(p.before.Evidence, e.sameAs) {
		p.note("%s; the trust file acknowledges that", e.Detail)
		p.forgotten = len(p.seen) == 0
		return nil
	}
	gone = slices.DeleteFunc(gone, func(name string) bool { return s.isAcknowledged(s.dir + "/" + name) })
	if len(gone) > 0 {
		p.seen = append(p.seen, gone...)
		p.addEvidence(p.erasure(gone))
	}
	return nil
}

// erasure names the newest checkpoint among the objects that are gone, if there is one.
func (p *auditPass) erasure(gone []string) Evidence {
	slices.Sort(gone)
	first := max(0, slices.IndexFunc(gone, func(name string) bool { return path.Dir(name) == checkpointsDir }))
	f := verify.Finding{Cause: verify.Missing, File: p.scan.dir + "/" + gone[first], Detail: "this object was seen before, and is gone"}
	if len(gone) > 1 {
		f.Detail = fmt.Sprintf("this object and %d more were seen before, and are gone", len(gone)-1)
	}
	if t, ok := treeInName(f.File); ok && t.size > p.scan.newest.size {
		f.Sequence = p.scan.newest.size + 1
		f.Through = t.size
	}
	return p.lossOf(gone, Erased, f)
}
