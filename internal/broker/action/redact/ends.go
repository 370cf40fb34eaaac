package redact

import (
	"iter"
	"slices"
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
	found := slices.Collect(masks(text))
	for _, e := range secrets {
		// Text can be all masks, so only those with an end nearby get a closer look.
		head, last := -1, -1
		for _, mask := range found {
			from, to := max(0, mask.start-maxShown), min(len(text), mask.end+maxShown)
			if head < from {
				head = indexFrom(text, e.head, from)
			}
			if last < from {
				last = indexFrom(text, e.last, from)
			}
			if head >= mask.start && last >= to {
				continue
			}
			if all := grow(text[:to], mask, e.marks, from); e.shownAround(text[all.start:mask.start], text[mask.end:all.end]) {
				spans = append(spans, all)
			}
		}
	}
	// Going word by word is slow, and most text holds neither end of any secret.
	present := slices.DeleteFunc(slices.Clone(secrets), func(e ends) bool {
		return !strings.Contains(text, e.head) && !strings.Contains(text, e.tail)
	})
	if len(present) == 0 {
		return spans
	}
	for word := range words(text) {
		for _, e := range present {
			if e.isAlone(text[:word.start], text[word.start:word.end]) {
				spans = append(spans, word)
			}
		}
	}
	return spans
}

// indexFrom returns where part next occurs, or the length of text.
func indexFrom(text, part string, from int) int {
	if at := strings.Index(text[from:], part); at >= 0 {
		return from + at
	}
	return len(text)
}

// startsWord reports whether a word of text starts with part.
func startsWord(text, part string) bool {
	for at := indexFrom(text, part, 0); at < len(text); at = indexFrom(text, part, at+1) {
		if at == 0 || !isAlnum(text[at-1]) {
			return true
		}
	}
	return false
}

func (e ends) shownAround(before, after string) bool {
	hasEnd := func(end string) bool {
		return strings.HasSuffix(after, end) || strings.HasSuffix(strings.TrimRight(after, ".,:;!?)\"'"), end)
	}
	return startsWord(before, e.first) && hasEnd(e.last) ||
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
			if !beginsMask[text[at]] {
				continue
			}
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

var beginsMask = func() (first [256]bool) {
	for _, form := range maskForms {
		first[form.unit[0]] = true
	}
	return first
}()

func maskLength(text string) int {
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
			at = word.end
			if word.end-word.start >= loneEnd && !yield(word) {
				return
			}
		}
	}
}
