package bundle

import (
	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/verify"
)

// sessionState follows the counts that show a session to be whole. Its events
// are numbered from 1 under its key, and the key-close record repeats the last
// number. All of these are in the clear, and under the checkpoint.
type sessionState struct {
	key    uint64 // the key record's sequence
	count  uint64 // of the last event
	closed bool
	// unreadable counts the entries since the last good one that have their
	// finding already, so that they are not reported as missing too.
	unreadable uint64
}

// place reports whether r belongs in the bundle at this point, and finds what
// is missing before it. If r is not linked, it has its finding already.
func (c *checker) place(r chain.Record, linked bool) bool {
	s, h := &c.session, r.Header()
	first := c.Records == 0 && s.unreadable == 0
	if first && h.Sequence != 1 {
		c.find(verify.Missing, 1, 0, "record 1, which names the log, is left out")
	}
	belongs := r.Validate() == nil
	switch {
	case !belongs:
	case h.Kind == chain.KindOrigin:
		c.placeOrigin(r, linked)
	case h.Kind == chain.KindKey:
		belongs = c.placeKey(r, linked)
	case h.Kind == chain.KindAdoption:
		c.placeAdoption(r)
	case h.Kind.IsEvent() || h.Kind == chain.KindKeyClose:
		belongs = c.placeCounted(h)
	default:
		belongs = false
	}
	switch {
	case belongs:
		s.unreadable = 0
	case linked:
		c.find(verify.Inserted, h.Sequence, 0, "this %s record is no part of the bundle's session", h.Kind)
	default:
		s.unreadable++
	}
	return belongs
}

func (c *checker) placeOrigin(r chain.Record, linked bool) {
	origin, err := chain.ParseOrigin(r)
	if err != nil || !linked {
		return
	}
	c.Origin, c.Predecessor, c.FirstDigest = origin.Name, origin.Predecessor, r.Digest()
	switch {
	case c.claimed.Size > 0 && c.claimed.Origin != origin.Name:
		c.find(verify.Foreign, 1, 0, "record 1 names the log %q, and the checkpoint %q", origin.Name, c.claimed.Origin)
	case c.trust != nil && c.trust.Origin == origin.Name && c.trust.FirstDigest != c.FirstDigest:
		c.find(verify.Foreign, 1, 0, "record 1 is not the one that the trust file names")
	}
}

func (c *checker) placeKey(r chain.Record, linked bool) bool {
	key, err := chain.ParseKey(r)
	if err != nil || key.Session == "" || c.session.key != 0 {
		return false
	}
	c.Session, c.session.key = key.Session, r.Sequence()
	if linked && !event.SameKey(c.Key, key.Wrapped) {
		c.find(verify.Modified, r.Sequence(), 0, "the key for the bundle's recipient is not the key of this session")
	}
	return true
}

func (c *checker) placeAdoption(r chain.Record) {
	if adoption, err := chain.ParseAdoption(r); err == nil && adoption.HeadSize < r.Sequence()-1 {
		c.Adopted = append(c.Adopted, verify.Range{From: adoption.HeadSize + 1, Through: r.Sequence() - 1})
	}
}

// placeCounted places an event or a key-close record.
func (c *checker) placeCounted(h chain.Header) bool {
	s := &c.session
	if s.key == 0 {
		if s.key = h.Key; s.unreadable == 0 {
			c.find(verify.Missing, h.Key, 0, "the session's key record is left out")
		} else {
			s.unreadable--
		}
	}
	before := uint64(h.Count) // the events that must precede this record
	if h.Kind.IsEvent() {
		before--
	}
	if h.Key != s.key || s.closed || before < s.count {
		return false
	}
	if before > s.count+s.unreadable {
		from := min(max(c.Last, s.key)+1, h.Sequence)
		c.find(verify.Missing, from, h.Sequence-1, "the session's events %d to %d are left out", s.count+1, before)
	}
	s.count, s.closed = uint64(h.Count), h.Kind == chain.KindKeyClose
	return true
}

// checkBeginning refuses a bundle that holds no session at all.
func (c *checker) checkBeginning() {
	if c.session.key == 0 && c.session.unreadable == 0 {
		c.find(verify.Missing, c.Last+1, 0, "the bundle holds no session")
	}
}
