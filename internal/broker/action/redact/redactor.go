// Package redact removes known secrets from text.
//
// It finds a secret whole or in part, plain or encoded. Matching parts has a
// danger of its own: an agent that can make a service repeat its words learns
// from each removal that it guessed right. So the parts looked for are fixed
// and do not overlap, and a hit removes the whole word around it. A guess can
// then confirm a few characters at either end, but cannot be extended.
package redact

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
)

// Mark stands where a secret was.
const Mark = "[redacted]"

// Margin is how far past its limit to read text that [Redactor.Cut] will cut.
const Margin = 32 << 10

// A Redactor knows secrets. Its zero value knows none. It is safe for
// concurrent use.
type Redactor struct {
	mu      sync.RWMutex
	known   map[string]bool
	needles index
	ends    []ends
	// The short-lived secrets, oldest first. A flood of one sort cannot push out the other.
	passing, passingWhole []string
}

// maxPassing is how many short-lived secrets of each sort are remembered.
const maxPassing = 64

// Add teaches r secrets that a service is sent, and so might repeat in part.
func (r *Redactor) Add(secrets ...string) { r.add(secrets, true) }

// AddWhole teaches r secrets that count only when whole.
func (r *Redactor) AddWhole(secrets ...string) { r.add(secrets, false) }

func (r *Redactor) add(secrets []string, inPart bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, secret := range secrets {
		r.learn(secret, inPart)
	}
}

// AddPassing is [Redactor.Add] for a secret that soon expires. Only those
// added most recently are remembered.
func (r *Redactor) AddPassing(secret string) { r.addPassing(&r.passing, secret, true) }

// AddPassingWhole is the same for [Redactor.AddWhole].
func (r *Redactor) AddPassingWhole(secret string) { r.addPassing(&r.passingWhole, secret, false) }

func (r *Redactor) addPassing(queue *[]string, secret string, inPart bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if at := slices.Index(*queue, secret); at >= 0 {
		*queue = append(slices.Delete(*queue, at, at+1), secret)
	}
	if _, known := r.known[secret]; known || secret == "" {
		return
	}
	r.learn(secret, inPart)
	*queue = append(*queue, secret)
	if len(*queue) < 2*maxPassing {
		return
	}
	// An index cannot drop a secret, so it is rebuilt without the older half.
	kept := r.known
	for _, old := range (*queue)[:maxPassing] {
		delete(kept, old)
	}
	r.known, r.needles, r.ends = nil, index{}, nil
	*queue = slices.Delete(*queue, 0, maxPassing)
	for secret, inPart := range kept {
		r.learn(secret, inPart)
	}
}

func (r *Redactor) learn(secret string, inPart bool) {
	if wasInPart, known := r.known[secret]; secret == "" || known && (wasInPart || !inPart) {
		return
	}
	if r.known == nil {
		r.known = map[string]bool{}
	}
	r.known[secret] = inPart
	r.needles.add(spellings(secret, "", false))
	if !inPart || len(secret) < minPart {
		return
	}
	for _, part := range parts(secret) {
		r.needles.add(spellings(part, secret, true))
	}
	r.ends = append(r.ends, endsOf(secret))
}

// Clean removes secrets and their parts from what a service sent, and reports
// whether there were any.
func (r *Redactor) Clean(text string) (string, bool) {
	spans := r.find(text, true)
	return replace(text, spans), len(spans) > 0
}

// Contains reports whether [Redactor.Clean] would remove anything.
func (r *Redactor) Contains(text string) bool { return len(r.find(text, true)) > 0 }

// Whole removes whole secrets only. It suits what an agent wrote, where a lucky
// guess must not hide anything from the approver.
func (r *Redactor) Whole(text string) string { return replace(text, r.find(text, false)) }

// Cut returns the first limit bytes of text, cleaned and as valid UTF-8, and
// whether there were more. A secret that lies across the limit is removed, if
// text goes on for [Margin] bytes or to its true end.
func (r *Redactor) Cut(text string, limit int) (string, bool) {
	spans, kept := r.find(text, true), prefix(text, limit)
	// Marks can be longer than what they replace.
	cleaned := strings.ToValidUTF8(replace(kept, spans), "\uFFFD")
	return prefix(cleaned, limit), len(kept) < len(text) || len(cleaned) > limit
}

// Shorten cuts text, which must be clean already, to limit bytes with an ellipsis.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return prefix(text, limit-len("…")) + "…"
}

func prefix(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	for back := 1; back < utf8.UTFMax && limit > 0 && !utf8.RuneStart(text[limit]); back++ {
		limit--
	}
	return text[:limit]
}

// A span is a range of bytes.
type span struct{ start, end int }

// find returns the spans to remove, in order of their starts.
func (r *Redactor) find(text string, inPart bool) []span {
	r.mu.RLock()
	defer r.mu.RUnlock()
	if len(r.known) == 0 {
		return nil
	}
	var spans []span
	for v := range views(text) {
		found := r.needles.find(v.text, inPart)
		if inPart {
			found = append(found, findEnds(v.text, r.ends)...)
		}
		for _, s := range found {
			spans = append(spans, v.source(s))
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.start, b.start) })
	return spans
}

// replace puts a mark for each run of spans. They may reach past the text.
func replace(text string, spans []span) string {
	if len(spans) == 0 {
		return text
	}
	var b strings.Builder
	done := 0
	for i, s := range spans {
		if s.start >= len(text) {
			break
		}
		if i == 0 || s.start > done {
			b.WriteString(text[done:s.start])
			b.WriteString(Mark)
		}
		done = max(done, min(s.end, len(text)))
	}
	return b.String() + text[done:]
}
