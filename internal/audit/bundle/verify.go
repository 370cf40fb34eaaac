package bundle

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/verify"
)

// A Report is the verdict on a bundle, and what the bundle says of itself.
//
// In its Result, Records, First and Last describe the records in the bundle,
// between whose sequences there are gaps by design. Covered is the size of the
// checkpoint. Seals and the head play no part, and their fields are zero.
type Report struct {
	*verify.Result
	// Session is the id in the key record. It is hostile text.
	Session string
	// Closed is true if the bundle proves that the session has no more events.
	Closed bool
	// Key is the session's key, for event.Decoder.AddRewrapped.
	Key []byte
	// Checkpoint is the signed note, with any cosignatures. Those are not
	// checked here: give it to checkpoint.Policy.Check.
	Checkpoint []byte
	// Latest is the record that claims the latest time.
	Latest chain.Record
}

// Verify checks the bundle at path, offline and with no secret.
//
// With a nil trust it checks only that the bundle agrees with itself, which a
// forgery would too; a note says so. If visit is not nil, it is called for each
// record that can be read, in sequence order, as in [verify.Options].
//
// An error means no verdict: [ErrNotBundle], a [*VersionError], a failure to
// read, or [checkpoint.ErrUnknownSigner] on a bundle that is otherwise sound.
func Verify(ctx context.Context, path string, trust *checkpoint.Trust, visit func(*verify.Entry) error) (*Report, error) {
	file, size, err := openFile(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	report, err := verifyFile(ctx, file, size, &checker{name: filepath.Base(path), trust: trust, visit: visit})
	if errors.Is(err, ErrNotBundle) {
		err = fmt.Errorf("%s is %w", path, err)
	}
	return report, err
}

// A checker judges one bundle.
type checker struct {
	Report
	name  string
	trust *checkpoint.Trust
	visit func(*verify.Entry) error

	// claimed is what the checkpoint says, or zero if it cannot be read.
	claimed checkpoint.Checkpoint
	// vouched is false if the checkpoint proves nothing, whatever matches it.
	vouched       bool
	unknownSigner error

	offset  int64 // of the entry in hand, in the content
	session sessionState
}

func verifyFile(ctx context.Context, file io.ReaderAt, size int64, c *checker) (*Report, error) {
	content, err := openContainer(ctx, file, size)
	if err != nil {
		return nil, err
	}
	defer content.close()
	c.Result = new(verify.Result)
	if err := c.checkContent(content); err != nil {
		return nil, err
	}
	if content.source.err != nil {
		return nil, content.source.err
	}
	if c.Valid() && !content.intact {
		c.offset = 0
		c.find(verify.Modified, 1, c.Last, "the file does not match its checksum, though no record in it is changed")
	}
	if c.Valid() && c.unknownSigner != nil {
		return nil, c.unknownSigner
	}
	c.Closed = c.Valid() && c.session.closed
	c.addNotes()
	return &c.Report, nil
}

// checkContent returns only the visitor's errors. All else is a finding.
func (c *checker) checkContent(content *container) error {
	p, err := content.preface()
	if err != nil {
		c.findUnreadable(err)
		return nil
	}
	c.Checkpoint, c.Key = p.checkpoint, p.key
	c.checkCheckpoint()

	var e entry
	for range p.entries {
		c.offset = content.offset
		if err := content.entry(&e); err != nil {
			c.findUnreadable(err)
			return nil
		}
		if err := c.checkEntry(&e); err != nil {
			return err
		}
	}
	c.offset = content.offset
	if err := content.end(); err != nil {
		c.find(verify.Inserted, c.Last+1, 0, "bytes follow the last record of the bundle")
	}
	c.checkBeginning()
	return nil
}

func (c *checker) find(cause verify.Cause, from, through uint64, format string, args ...any) {
	c.Add(verify.Finding{Cause: cause, Sequence: from, Through: through, File: c.name, Offset: c.offset, Detail: fmt.Sprintf(format, args...)})
}

func (c *checker) findUnreadable(err error) {
	switch {
	case errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF):
		c.find(verify.Truncated, c.Last+1, 0, "the bundle ends before the last of the records that it announces")
	case errors.Is(err, errMalformed):
		c.find(verify.Modified, c.Last+1, 0, "the bundle is %v", err)
	default:
		c.find(verify.Modified, c.Last+1, 0, "the bundle does not decompress from here on")
	}
}

func (c *checker) checkCheckpoint() {
	claimed, err := checkpoint.Parse(c.Checkpoint)
	if err == nil {
		c.claimed = claimed
		if c.trust != nil {
			_, err = c.trust.Open(c.Checkpoint)
		}
	}
	switch {
	case err == nil:
		c.vouched, c.Covered = true, claimed.Size
	case errors.Is(err, checkpoint.ErrOtherLog):
		c.find(verify.Foreign, 1, 0, "the bundle is from the log %q, and the trust file names %q", claimed.Origin, c.trust.Origin)
	case errors.Is(err, checkpoint.ErrUnknownSigner):
		c.unknownSigner = unknownSignerError{err}
	case errors.Is(err, checkpoint.ErrBadSignature):
		c.find(verify.BadCheckpoint, 1, 0, "the signature on the bundle's checkpoint is wrong")
	default:
		c.find(verify.BadCheckpoint, 1, 0, "the bundle's checkpoint is malformed")
	}
}

type unknownSignerError struct{ error }

func (e unknownSignerError) Unwrap() error { return e.error }

func (unknownSignerError) Error() string {
	return "the bundle's checkpoint is not signed by a key in the trust file"
}

func (unknownSignerError) Hint() string {
	return "if the log's checkpoint key was rotated, ask its owner for the current trust file"
}

func (c *checker) checkEntry(e *entry) error {
	r, err := chain.ParseRecord(e.record)
	if err != nil {
		c.find(verify.Modified, c.Last+1, 0, "the header of the record after %d is damaged", c.Last)
		c.session.unreadable++
		return nil
	}
	// Were a sequence visited twice, Proven could vouch for the wrong record.
	sequence := r.Sequence()
	if sequence <= c.Last {
		c.find(verify.Reordered, sequence, 0, "record %d stands after record %d", sequence, c.Last)
		return nil
	}

	linked := r.Follows(e.previous)
	included := linked && checkpoint.CheckInclusion(r.Digest(), sequence, c.claimed, e.proof) == nil
	switch {
	case !linked:
		c.find(verify.Modified, sequence, 0, "the record does not match its digest")
	case !included && c.claimed.Size > 0:
		c.find(verify.Rewritten, sequence, 0, "the record and its proof do not lead to the checkpoint's root")
	}
	if !c.place(r, linked) {
		return nil
	}
	if c.Records++; c.First == 0 {
		c.First = sequence
	}
	c.Last = sequence
	if c.Latest == nil || r.Time() > c.Latest.Time() {
		c.Latest = append(c.Latest[:0], r...)
	}
	if included && c.vouched {
		c.prove(sequence)
	}
	if c.visit == nil {
		return nil
	}
	return c.visit(&verify.Entry{Record: r, Segment: chain.SegmentID{Journal: r.Kind().Journal()}, Offset: c.offset, Previous: e.previous, Linked: linked})
}

func (c *checker) prove(sequence uint64) {
	if n := len(c.Proven); n > 0 && c.Proven[n-1].Through == sequence-1 {
		c.Proven[n-1].Through = sequence
	} else {
		c.Proven = append(c.Proven, verify.Range{From: sequence, Through: sequence})
	}
}

func (c *checker) addNotes() {
	if c.trust == nil {
		c.Notes = append(c.Notes, "the checkpoint's signature was not checked, so anyone could have made this bundle; give --trust")
	}
	if c.session.key != 0 && !c.session.closed {
		c.Notes = append(c.Notes, fmt.Sprintf("the end is unproven: the bundle does not show the session closed, so events after sequence %d may be left out", c.Last))
	}
	for _, adopted := range c.Adopted {
		c.Notes = append(c.Notes, fmt.Sprintf("records %d to %d were adopted after a crash, and nothing vouches that the broker wrote them", adopted.From, adopted.Through))
	}
}
