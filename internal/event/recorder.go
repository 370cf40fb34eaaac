package event

import (
	"crypto/cipher"
	"crypto/rand"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
)

// A Recorder encrypts events and appends them to a journal. It holds
// recipients only, so it cannot read what earlier runs wrote. It is safe for
// concurrent use.
//
// An event is durable once Sync, Seal or Close has returned nil after it.
type Recorder struct {
	w          *chain.Writer
	recipients atomic.Pointer[[]age.Recipient]

	// mu keeps the broker's key from closing under one of its events.
	mu     sync.Mutex
	broker *openKey
}

// NewRecorder opens the broker's key on w. If it fails, w is still the
// caller's to close.
func NewRecorder(w *chain.Writer, recipients []age.Recipient) (*Recorder, error) {
	r := &Recorder{w: w}
	if err := r.SetRecipients(recipients); err != nil {
		return nil, err
	}
	return r, nil
}

// SetRecipients renews the broker's key for these recipients, and wraps later
// sessions' keys to them. If they are unusable, nothing changes.
//
// Open sessions keep their keys. So end those that began under recipients who
// should never have been on the list.
func (r *Recorder) SetRecipients(recipients []age.Recipient) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.renew(slices.Clone(recipients))
}

// renew needs mu.
func (r *Recorder) renew(recipients []age.Recipient) error {
	key, err := newOpenKey(r.w, "", recipients)
	if err != nil {
		return err
	}
	old := r.broker
	r.broker = key
	r.recipients.Store(&recipients)
	if old == nil {
		return nil
	}
	return r.w.CloseKey(old.sequence)
}

// Record appends an event that belongs to no session.
func (r *Recorder) Record(e *Event) (sequence uint64, err error) {
	packed, err := pack(e)
	if err != nil {
		return 0, err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	// A pair of segments should be readable without the pairs before it.
	if r.broker.sequence < r.w.PairFirst() {
		if err := r.renew(*r.recipients.Load()); err != nil {
			return 0, err
		}
	}
	return r.broker.append(e.Type.Journal(), packed)
}

// OpenSession makes a key for the session with this id, which is stored in the clear.
func (r *Recorder) OpenSession(id string) (*Session, error) {
	if id == "" {
		return nil, errors.New("a session needs an id")
	}
	key, err := newOpenKey(r.w, id, *r.recipients.Load())
	if err != nil {
		return nil, err
	}
	return &Session{key: key}, nil
}

// Sync makes every event recorded so far durable. Concurrent calls share their syncs.
func (r *Recorder) Sync() error { return r.w.Sync() }

// Seal seals the records since the last seal, if there are any.
func (r *Recorder) Seal() error { return r.w.Seal() }

// Close closes every open key and then the writer.
func (r *Recorder) Close() error { return r.w.Close() }

// A Session records one session's events under its key. It is safe for concurrent use.
type Session struct{ key *openKey }

// Record appends an event of the session. It fails after Close.
func (s *Session) Record(e *Event) (sequence uint64, err error) {
	packed, err := pack(e)
	if err != nil {
		return 0, err
	}
	return s.key.append(e.Type.Journal(), packed)
}

// Close appends the record that gives the session's final count. It does not
// seal: call [Recorder.Seal] next.
func (s *Session) Close() error { return s.key.w.CloseKey(s.key.sequence) }

// An openKey is a key whose key record is in the journal.
type openKey struct {
	w        *chain.Writer
	sequence uint64
	aead     cipher.AEAD
}

func newOpenKey(w *chain.Writer, session string, recipients []age.Recipient) (*openKey, error) {
	var s secret
	defer clear(s[:])
	rand.Read(s[:])
	aead, err := s.aead()
	if err != nil {
		return nil, err
	}
	wrapped, err := s.wrap(recipients)
	if err != nil {
		return nil, err
	}
	sequence, err := w.OpenKey(chain.Key{Session: session, Wrapped: wrapped})
	if err != nil {
		return nil, err
	}
	return &openKey{w: w, sequence: sequence, aead: aead}, nil
}

func (k *openKey) append(j chain.Journal, packed []byte) (uint64, error) {
	return k.w.Append(j, k.sequence, len(packed)+k.aead.Overhead(), func(dst []byte, h chain.Header, header []byte) []byte {
		// Seal grows dst to fit exactly, which would copy it for every record.
		dst = slices.Grow(dst, h.Length)
		return k.aead.Seal(dst, nonce(h.Count), packed, header)
	})
}
