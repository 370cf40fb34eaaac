package export

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/verify"
)

const (
	maxNotes = 20
	// batchObjects is how many checkpoints are fetched, and held, at a time.
	batchObjects = 128
)

// A depth says how many checkpoints a survey reads.
type depth int

const (
	newestCheckpoint depth = iota
	everyCheckpoint
)

// A soundCheckpoint is a stored one that is well formed and under the right name.
type soundCheckpoint struct {
	tree
	name    string
	trusted bool
	signed  []byte // kept only for the newest
}

func (t tree) checkpoint(trust *checkpoint.Trust) checkpoint.Checkpoint {
	return checkpoint.Checkpoint{Origin: trust.Origin, Size: t.size, Root: t.root}
}

func (s shelf) checkpointName(t tree) string { return s.path(checkpointsDir, t.stem()+versionSuffix) }

// A survey is what one store's checkpoints folder holds.
type survey struct {
	shelf
	trust *checkpoint.Trust // if nil, no signature is checked

	checkpoints []soundCheckpoint
	newest      soundCheckpoint // by a trusted key; its size is 0 if there is none
	last        soundCheckpoint // the object that was examined last, sound or not
	skipped     int             // acknowledged objects that have a checkpoint's name
	findings    []verify.Finding
	notes       []string
	moreNotes   int
	err         error // why the store gives no verdict
	complete    bool  // the store answered every request
}

func surveyAll(ctx context.Context, stores []Store, trust *checkpoint.Trust, depth depth) []*survey {
	surveys := make([]*survey, len(stores))
	for i, store := range stores {
		surveys[i] = &survey{shelf: shelf{store, logDir(trust.Origin)}, trust: trust}
	}
	forEach(surveys, func(s *survey) {
		err := s.scan(ctx, depth)
		s.err, s.complete = cmp.Or(err, s.err), err == nil
	})
	return surveys
}

func (s *survey) scan(ctx context.Context, depth depth) error {
	var batch []Object
	for o, err := range s.list(ctx, checkpointsDir) {
		if err != nil {
			return cmp.Or(err, s.examine(ctx, batch))
		}
		if n := len(batch); n == batchObjects || n > 0 && depth == newestCheckpoint && batch[n-1].Name != o.Name {
			if err := s.examine(ctx, batch); err != nil {
				return err
			}
			batch = batch[:0]
		}
		if depth == newestCheckpoint && len(batch) == 0 && s.isPastNewest(o) {
			return nil
		}
		if s.isWorthReading(o) {
			batch = append(batch, o)
		}
	}
	return s.examine(ctx, batch)
}

// isPastNewest reports whether neither o nor anything after it can be newer than
// what was read, or so much of that was unsound that the rest cannot matter.
func (s *survey) isPastNewest(o Object) bool {
	if (len(s.findings) > 0 || s.err != nil) && len(s.findings)+len(s.checkpoints) >= verify.MaxFindings {
		return true
	}
	t, _ := parseStem(o.Name)
	return s.newest.name == s.checkpointName(s.newest.tree) && t.size != s.newest.size && !o.Folder
}

func (s *survey) isWorthReading(o Object) bool {
	_, claims := parseStem(o.Name)
	switch {
	case s.isAcknowledged(o.Name):
		if !o.Superseded {
			s.note("%s is skipped, because the trust file acknowledges it", o.Name)
		}
		if claims {
			s.skipped++
		}
	case isLitter(o.Name) || o.Folder && !claims:
		s.note("%s is not a checkpoint, and is ignored", o.Name)
	case newerLayout(o.Name) != nil:
		s.err = cmp.Or(s.err, newerLayout(o.Name))
	case o.DeleteMarker:
		s.note("someone deleted %s; the versions under the delete marker are still checked", o.Name)
	default:
		return true
	}
	return false
}

// isAcknowledged takes a name as messages print it, with or without its folders.
func (s *survey) isAcknowledged(name string) bool {
	name = safetext.Line(name)
	return s.trust != nil && (s.trust.Acknowledges(name) || s.trust.Acknowledges(path.Base(name)))
}

// examine fetches and judges objects. Those that arrive count even if others do not.
func (s *survey) examine(ctx context.Context, objects []Object) error {
	type fetched struct {
		soundCheckpoint
		flaw error
		done bool
	}
	results := make([]fetched, len(objects))
	err := inParallel(len(objects), workers, func(i int) (err error) {
		var content []byte
		if !objects[i].Folder {
			if content, err = s.get(ctx, objects[i], checkpoint.MaxNoteBytes); err != nil {
				return err
			}
		}
		c, flaw := s.judge(objects[i].Name, content)
		results[i] = fetched{c, flaw, true}
		return nil
	})
	for _, r := range results {
		if !r.done {
			continue
		}
		s.record(r.soundCheckpoint, r.flaw)
		// Identical versions come from a retried request, and mean nothing.
		if r.name == s.last.name && !bytes.Equal(r.signed, s.last.signed) {
			s.note("%s was overwritten; each of its versions is checked", r.name)
		}
		s.last = r.soundCheckpoint
	}
	return err
}

// judge returns what an object's content says, and its flaw if it has one.
func (s *survey) judge(name string, content []byte) (soundCheckpoint, error) {
	named, hasStem := parseStem(name)
	result := soundCheckpoint{tree: named, name: name, signed: content}
	c, err := s.open(content)
	if errors.Is(err, checkpoint.ErrUnknownSigner) {
		c, _ = checkpoint.Parse(content) // Open has parsed it
	} else if err != nil {
		return result, err
	}
	found := tree{c.Size, c.Root}
	if hasStem && found != named {
		return result, fmt.Errorf("its content, for %d records with root %s, is not what its name says", c.Size, c.Root)
	}
	result.tree, result.trusted = found, err == nil
	return result, err
}

func (s *survey) open(signed []byte) (checkpoint.Checkpoint, error) {
	if s.trust != nil {
		return s.trust.Open(signed)
	}
	c, err := checkpoint.Parse(signed)
	if err == nil && logDir(c.Origin) != s.dir {
		err = fmt.Errorf("the checkpoint %w: %s", checkpoint.ErrOtherLog, c.Origin)
	}
	return c, err
}

func (s *survey) record(c soundCheckpoint, flaw error) {
	switch {
	case errors.Is(flaw, checkpoint.ErrUnknownSigner):
		s.err = cmp.Or[error](s.err, hinted{
			fmt.Errorf("%s is %w", safetext.Line(c.name), flaw),
			"if the checkpoint key was rotated, use the newer trust file; if nobody knows this key, someone else can write to the store",
		})
	case flaw != nil:
		sequence := max(c.size, 1)
		s.findings = append(s.findings, verify.Finding{
			Cause: verify.BadCheckpoint, Sequence: sequence, Through: sequence, File: c.name, Detail: s.wrap(flaw).Error(),
		})
		return
	}
	canonical := c.name == s.checkpointName(c.tree)
	if !canonical {
		s.note("%s is a checkpoint under another name; it is checked too", c.name)
	}
	if c.trusted && s.trust != nil && c.name == s.newest.name {
		// Two runs at once may each have stored their own cosignatures.
		s.newest.signed = attachUnchecked(s.trust, s.newest.signed, signatureLines(c.signed))
	} else if c.trusted && (c.size > s.newest.size || c.size == s.newest.size && canonical) {
		s.newest = c
	}
	c.signed = nil
	s.checkpoints = append(s.checkpoints, c)
}

func (s *survey) note(format, name string) {
	note := fmt.Sprintf("store %s: %s", s.store, fmt.Sprintf(format, name))
	if slices.Contains(s.notes, note) {
		return
	} else if len(s.notes) == maxNotes {
		s.moreNotes++
		return
	}
	s.notes = append(s.notes, note)
}

func (s *survey) allNotes() []string {
	if s.moreNotes == 0 {
		return s.notes
	}
	return append(s.notes, fmt.Sprintf("store %s: %d more notes like these", s.store, s.moreNotes))
}
