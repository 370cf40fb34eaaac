package export

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export/witness"
	"github.com/spoor-audit/spoor/verify"
)

// A target is one store during an export. After its first error it is left alone.
type target struct {
	*survey
	mirror *mirror // nil if the run ships no bytes

	report      StoreReport
	storedLines []byte // the signature lines that the store had for this checkpoint
	repaired    bool
}

func (t *target) prepareMirror(ctx context.Context, journal *watchedJournal) {
	if t.err == nil {
		t.mirror = &mirror{shelf: t.shelf, journal: journal}
		t.err = t.mirror.findBase(ctx, t.trust)
	}
}

// startsAfresh reports whether the store needs records from before the segment
// of its newest checkpoint.
func (t *target) startsAfresh() bool {
	if t.newest.size == 0 || t.mirror == nil {
		return t.newest.size == 0
	} else if t.mirror.base == nil {
		return true
	}
	listing, err := chain.List(t.mirror.journal.FS)
	return err != nil || t.mirror.base.head.Pair.First < listing.PairOf(t.newest.size)
}

// ship adds objects in an order that is sound wherever it stops: what a
// checkpoint needs comes before it, and the heartbeat comes last.
func (t *target) ship(ctx context.Context, r *run) {
	result := r.report.Journal
	if t.err == nil && t.mirror != nil {
		t.err = t.shipMirror(ctx, r)
	}
	if t.err == nil {
		t.err = t.shipCheckpoint(ctx, r, treeOf(result))
	}
	if t.err == nil {
		t.err = t.addHeartbeat(ctx, r.Signer, heartbeat{r.Trust.Origin, r.Now(), result.Predecessor})
	}
}

func (t *target) shipMirror(ctx context.Context, r *run) (err error) {
	result := r.report.Journal
	if r.Full {
		t.repaired, err = t.mirror.repair(ctx, result.Pairs)
	}
	if err == nil {
		err = t.mirror.ship(ctx, r.Signer, treeOf(result), result.Head, result.Pairs, r.Now())
	}
	t.report.MirroredBytes = t.mirror.shipped.Load()
	return err
}

func (t *target) shipCheckpoint(ctx context.Context, r *run, at tree) error {
	name, stored := t.checkpointName(at), t.newest
	if stored.name != name {
		added, err := t.addCheckpoint(ctx, name, checkpoint.Attach(r.signed, r.cosignatures...))
		if err != nil {
			return err
		}
		if t.report.Added = added; added {
			t.report.Name, t.report.Cosignatures = name, len(r.cosignatures)
			return nil
		}
		// Another run was quicker, or an earlier try of this request arrived.
		content, err := t.get(ctx, Object{Name: name}, checkpoint.MaxNoteBytes)
		if err != nil {
			return err
		}
		if stored, err = t.judge(name, content); err != nil {
			return fmt.Errorf("%s is taken by something else: %w", name, err)
		}
	}
	t.report.Name = name
	return t.shipCosignatures(ctx, r, stored)
}

func (t *target) addCheckpoint(ctx context.Context, name string, signed []byte) (added bool, err error) {
	if t.isAcknowledged(name) {
		return false, hinted{
			fmt.Errorf("the trust file acknowledges %s as bad, so no checkpoint of this size would count", name),
			"export works again once the journal has another record",
		}
	}
	return t.add(ctx, name, signed)
}

func (t *target) shipCosignatures(ctx context.Context, r *run, stored soundCheckpoint) (err error) {
	if r.Policy == nil {
		return nil
	}
	if t.storedLines, err = t.cosignatureLines(ctx, stored); err != nil {
		return err
	}
	present := r.Policy.Cosignatures(r.report.Checkpoint, t.storedLines)
	late := slices.DeleteFunc(slices.Clone(r.cosignatures), func(c checkpoint.Cosignature) bool {
		return slices.ContainsFunc(present, func(p checkpoint.Cosignature) bool { return p.Witness == c.Witness })
	})
	if len(late) == 0 {
		return nil
	}
	if err = t.addCosignatures(ctx, stored.tree, r.signed, late); err == nil {
		t.report.Cosignatures = len(late)
	}
	return err
}

// witnessFinding returns the evidence in a witness's answer, if it holds any.
func witnessFinding(answer witness.Result, size uint64) (verify.Finding, bool) {
	f := verify.Finding{Sequence: 1, Through: size, File: "witness " + answer.Witness.Name, Detail: answer.Err.Error()}
	conflict, ok := errors.AsType[*witness.ConflictError](answer.Err)
	switch {
	case ok && conflict.Forked:
		f.Cause, f.Through = verify.Forked, conflict.Size
	case ok:
		f.Cause, f.Sequence, f.Through = verify.RolledBack, size+1, conflict.Size
	case errors.Is(answer.Err, chain.ErrDamaged) || errors.Is(answer.Err, chain.ErrMalformed) || errors.Is(answer.Err, checkpoint.ErrBadProof):
		// The proof led through segments that this run had skipped.
		f.Cause, f.Detail = verify.Modified, f.Detail+"; a full check finds the place"
	default:
		return f, false
	}
	return f, true
}
