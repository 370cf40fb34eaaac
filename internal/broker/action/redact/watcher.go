package redact

import (
	"slices"

	"github.com/spoor-audit/spoor/internal/broker/action/budget"
)

// window is how much of a stream is searched at a time. Each shares [Margin]
// bytes with the next, so that a secret across a border is whole in one of them.
const window = 5 * Margin

// A Watcher is [Redactor.Contains] for a text that is too long to hold.
type Watcher struct {
	secrets *Redactor
	text    []byte
	midway  bool // text does not begin at the start
	found   bool
}

// Watch returns a watcher, to which the text is then written.
func (r *Redactor) Watch() *Watcher { return &Watcher{secrets: r} }

func (w *Watcher) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0 && !w.found; {
		if len(w.text) == window {
			w.search(false)
			w.text = w.text[:copy(w.text, w.text[window-Margin:])]
			w.midway = true
		}
		n := min(len(rest), window-len(w.text))
		w.text = append(w.text, rest[:n]...)
		rest = rest[n:]
	}
	return len(p), nil
}

// Found ends the text, and reports whether it held a secret.
func (w *Watcher) Found() bool {
	if !w.found {
		w.search(true)
	}
	return w.found
}

func (w *Watcher) search(last bool) {
	defer budget.Work(len(w.text) * budget.SearchFactor)()
	// A word that a border cuts can look like an end of a secret. The window on
	// the other side has it whole, and judges it.
	const edge = Margin / 4
	w.found = slices.ContainsFunc(w.secrets.find(string(w.text), true), func(s span) bool {
		return (!w.midway || s.end > edge) && (last || s.start < len(w.text)-edge)
	})
}
