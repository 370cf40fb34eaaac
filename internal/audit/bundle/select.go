package bundle

import (
	"fmt"
	"strings"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/verify"
)

// maxNamed is how many sessions an error about an ambiguous prefix lists.
const maxNamed = 5

// A Selection finds one session's records while a journal is verified. It
// keeps their places and not their bytes.
type Selection struct {
	prefix  string
	decoder *event.Decoder

	matches int
	named   []string
	key     *event.Key // of the first match
	places  []place    // record 1, then the session's, by sequence
	closed  uint64     // the sequence of the key-close record, if any
}

// A place is where a record lies in the journal.
type place struct {
	sequence uint64
	segment  chain.SegmentID
	offset   int64
	length   int
	previous chain.Digest
}

// Select looks for the session whose id begins with prefix, in which "ses_"
// may be left out. The identities must be able to read that session.
func Select(prefix string, identities []age.Identity) *Selection {
	return &Selection{prefix: prefix, decoder: event.NewDecoder(identities...)}
}

// Visit is a [verify.Options] visitor.
func (s *Selection) Visit(e *verify.Entry) error {
	if s.wants(e.Record) {
		s.places = append(s.places, place{e.Record.Sequence(), e.Segment, e.Offset, len(e.Record), e.Previous})
	}
	return nil
}

func (s *Selection) wants(r chain.Record) bool {
	switch kind := r.Kind(); {
	case kind == chain.KindOrigin:
		return true
	case kind == chain.KindKey:
		return s.wantsKey(r)
	case s.key == nil:
		return false
	case kind == chain.KindAdoption:
		// It matters if the crash cut the session short, or if the adopted
		// range holds the session's end.
		adoption, err := chain.ParseAdoption(r)
		return err == nil && (s.closed == 0 || adoption.HeadSize < s.closed)
	case r.Key() != s.key.Sequence:
		return false
	case kind == chain.KindKeyClose:
		s.closed = r.Sequence()
	}
	return true
}

func (s *Selection) wantsKey(r chain.Record) bool {
	key, err := chain.ParseKey(r)
	if err != nil || key.Session == "" || !strings.HasPrefix(key.Session, s.prefix) && !strings.HasPrefix(key.Session, "ses_"+s.prefix) {
		return false
	}
	if s.matches++; len(s.named) < maxNamed {
		s.named = append(s.named, key.Session)
	}
	if s.matches == 1 {
		s.key = s.decoder.Observe(r)
	}
	return s.matches == 1
}

// Session returns the id of the one session that matched.
func (s *Selection) Session() (string, error) {
	switch {
	case s.matches == 0:
		return "", fmt.Errorf("the journal has no session %q", s.prefix)
	case s.matches > 1:
		return "", fmt.Errorf("%d sessions begin with %q, among them %q", s.matches, s.prefix, s.named)
	}
	return s.key.Session, nil
}
