package redact

import (
	"iter"
	"strings"
)

const (
	loneEnd   = 4 // characters that identify a secret beside a mask
	pairedEnd = 2 // the same, when both ends are shown
	// maxShown bounds how far from a mask the ends are looked for.
	maxShown = 48
)

// ends is how a service shows a secret that it means to hide: "ghp_ab…wxyz",
// "****wxyz", "ending in wxyz".
type ends struct {
	first, last string // of a pair
	head, tail  string // alone; head includes the label
	marks       string
}

func endsOf(secret string) ends {
	return ends{
		first: secret[:pairedEnd], last: secret[len(secret)-pairedEnd:],
		head: secret[:labelLength(secret)+loneEnd], tail: secret[len(secret)-loneEnd:],
		marks: wordMarks + punctuation(secret),
	}
}

func findEnds(text string, secrets []ends) []span {
	if len(secrets) == 0 {
		return nil
	}
	var spans []span
	for mask := range masks(text) {
		from := max(0, mask.start-maxShown)
		near := text[:min(len(text), mask.end+maxShown)]
		for _, e := range secrets {
			all := grow(near, mask, e.marks, from)
			if e.shownAround(text[all.start:mask.start], text[mask.end:all.end]) {
				spans = append(spans, all)
			}
		}
	}
	for word := range words(text) {
		for _, e := range secrets {
			if e.isAlone(text[:word.start], text[word.start:word.end]) {
				spans = append(spans, word)
			}
		}
	}
	return spans
}

func (e ends) shownAround(before, after string) bool {
	hasEnd := func(end string) bool {
		return strings.HasSuffix(after, end) || strings.HasSuffix(strings.TrimRight(after, ".,:;!?)\"'"), end)
	}
	return strings.Contains(before, e.first) && hasEnd(e.last) ||
		strings.HasPrefix(before, e.head) && (before == e.head || !isWordy(before)) ||
		hasEnd(e.tail) && (len(after) <= loneEnd+1 || !isWordy(after))
}

// isAlone reports whether a word with no mask beside it is an end of the secret.
func (e ends) isAlone(before, word string) bool {
	if !strings.HasPrefix(word, e.head) && !strings.HasSuffix(word, e.tail) {
		return false
	}
	if (word == e.tail || word == e.head) && !isWordy(word[len(word)-loneEnd:]) {
		return true
	}
	before = strings.TrimRight(before, ` :"'`)
	for _, cue := range []string{"ending in", "ending with", "ends in", "ends with", "ending", "starting with", "starts with", "beginning with", "begins with"} {
		if len(before) >= len(cue) && strings.EqualFold(before[len(before)-len(cue):], cue) {
			return true
		}
	}
	return false
}

// masks yields each run of characters that stand for hidden ones, with the
// spaces or brackets that wrap it.
func masks(text string) iter.Seq[span] {
	return func(yield func(span) bool) {
		for at := 0; at < len(text); at++ {
			length := maskLength(text[at:])
			if length == 0 {
				continue
			}
			mask := span{at, at + length}
			at = mask.end - 1
			if mask.start > 0 && mask.end < len(text) {
				switch text[mask.start-1:mask.start] + text[mask.end:mask.end+1] {
				case "  ", "[]", "()", "<>":
					mask = span{mask.start - 1, mask.end + 1}
				}
			}
			if !yield(mask) {
				return
			}
		}
	}
}

var maskForms = []struct {
	unit  string
	least int
}{{"*", 1}, {".", 2}, {"…", 1}, {"•", 1}, {"●", 1}, {"#", 3}, {"x", 3}, {"X", 3}, {"[REDACTED]", 1}, {"[redacted]", 1}, {"<redacted>", 1}}

func maskLength(text string) int {
	if strings.IndexByte("*.\xe2#xX[<", text[0]) < 0 {
		return 0
	}
	for _, form := range maskForms {
		count := 0
		for strings.HasPrefix(text[count*len(form.unit):], form.unit) {
			count++
		}
		if count >= form.least {
			return count * len(form.unit)
		}
	}
	return 0
}

// words yields the words that are long enough to be an end.
func words(text string) iter.Seq[span] {
	return func(yield func(span) bool) {
		for at := 0; at < len(text); at++ {
			word := grow(text, span{at, at}, wordMarks, at)
			if at = word.end; word.end-word.start >= loneEnd && !yield(word) {
				return
			}
		}
	}
}
