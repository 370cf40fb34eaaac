// Package witness asks witnesses to cosign a checkpoint, by the protocol of
// c2sp.org/tlog-witness.
//
// A witness remembers the largest checkpoint that it has cosigned for a log,
// and cosigns only what extends it. The client remembers nothing: it learns
// the witness's size from the witness, and makes the proof from the journal.
package witness

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
)

// maxRounds bounds how often a witness may move on between two requests.
const maxRounds = 8

var (
	// ErrSuperseded means that the witness is past the checkpoint, and that the
	// journal has grown as far since, as when another export overtakes this
	// one. That is no verdict either way: try again with a newer checkpoint.
	ErrSuperseded = errors.New("the witness has a newer checkpoint, from another run")
	// ErrNoURL means that the policy does not say where the witness is.
	ErrNoURL = errors.New("the policy gives no URL for it")
	// ErrUnknownLog means that the witness's operator has yet to add the log.
	ErrUnknownLog = errors.New("it does not know this log, or its URL is wrong (404)")
	// ErrKeyRefused means that its operator has yet to add the log's verifier key.
	ErrKeyRefused = errors.New("it does not accept the checkpoint key (403)")
)

// A ConflictError means that a witness has cosigned a log that the journal does
// not extend. It is evidence of a rollback or a fork.
type ConflictError struct {
	Size uint64 // of the log that the witness has seen
	// Forked is true if the journal's first Size records differ from that
	// log's, and false if the journal is shorter.
	Forked bool
}

func (e *ConflictError) Error() string {
	if e.Forked {
		return fmt.Sprintf("it has seen a different log of %d records, so the journal has forked", e.Size)
	}
	return fmt.Sprintf("it has seen %d records, more than the journal has, so the journal was rolled back", e.Size)
}

// A Client talks to witnesses. The zero value is ready for use.
type Client struct {
	// Transport defaults to [http.DefaultTransport].
	Transport http.RoundTripper
	// Timeout bounds each request. It defaults to 15 s.
	Timeout time.Duration
	// Backoff is the pause before the first of two retries, and doubles. It
	// defaults to 500 ms.
	Backoff time.Duration
}

// A Result is one witness's answer: a cosignature or an error.
type Result struct {
	Witness     checkpoint.Witness
	Cosignature checkpoint.Cosignature
	// Err names the witness. A [*ConflictError] is evidence against the journal,
	// and so are [chain.ErrDamaged], [chain.ErrMalformed] and
	// [checkpoint.ErrBadProof], which mean that the proof could not be made from
	// it. Any other error, [ErrSuperseded] and [ErrNoURL] included, is no verdict.
	Err error
}

// CosignAll asks the witnesses at the same time to cosign a signed checkpoint of
// the journal, and returns their verified answers in order. Asking again for the
// same checkpoint is harmless.
func (c *Client) CosignAll(ctx context.Context, witnesses []checkpoint.Witness, journal fs.FS, signed []byte) []Result {
	results := make([]Result, len(witnesses))
	log := &provingLog{journal: journal, signed: signed}
	var asking sync.WaitGroup
	for i, w := range witnesses {
		asking.Go(func() {
			cosignature, err := c.cosign(ctx, w, log)
			if err != nil {
				err = fmt.Errorf("witness %s: %w", w.Name, err)
			}
			results[i] = Result{w, cosignature, err}
		})
	}
	asking.Wait()
	return results
}

func (c *Client) cosign(ctx context.Context, w checkpoint.Witness, log *provingLog) (none checkpoint.Cosignature, err error) {
	ours, err := checkpoint.Parse(log.signed)
	if err != nil {
		return none, err
	}
	endpoint, err := endpointOf(w)
	if err != nil {
		return none, err
	}
	var old uint64 // the first request finds the size out
	for range maxRounds {
		path, err := log.prove(old, ours)
		if err != nil {
			return none, fmt.Errorf("proving from its size of %d: %w", old, err)
		}
		reply, err := c.post(ctx, endpoint, encodeRequest(old, path, log.signed))
		if err != nil {
			return none, err
		}
		size, moved := reply.size()
		moved = moved && size != old
		switch {
		case reply.Status == http.StatusOK:
			if cosignature, ok := w.Cosignature(ours, reply.Body); ok {
				return cosignature, nil
			}
			return none, errors.New("its answer has no valid cosignature by the key in the policy")
		case moved && size > ours.Size:
			return none, explainAhead(log.journal, size)
		case moved:
			old = size
		// Witnesses differ on whether another root at the same size is 409 or 422.
		case reply.Status == http.StatusUnprocessableEntity && old > 0, reply.Status == http.StatusConflict && old == ours.Size:
			return none, &ConflictError{Size: old, Forked: true}
		default:
			return none, reply.refusal()
		}
	}
	return none, errors.New("its size keeps changing")
}

// explainAhead reads the head only now, after the witness has answered: a head
// is written before any checkpoint of its size, so an honest one is as large.
func explainAhead(journal fs.FS, size uint64) error {
	head, err := chain.ReadHead(journal)
	if err != nil {
		return err
	}
	if head.Size >= size {
		return ErrSuperseded
	}
	return &ConflictError{Size: size}
}

// A provingLog makes each proof once, since most witnesses are at the same size.
type provingLog struct {
	journal fs.FS
	signed  []byte
	proofs  sync.Map // old size to a func() ([]chain.Digest, error)
}

func (l *provingLog) prove(old uint64, c checkpoint.Checkpoint) ([]chain.Digest, error) {
	once, _ := l.proofs.LoadOrStore(old, sync.OnceValues(func() ([]chain.Digest, error) {
		return checkpoint.ProveConsistency(l.journal, old, c)
	}))
	return once.(func() ([]chain.Digest, error))()
}
