package redact

import (
	"slices"
	"strings"
)

// keySize is how many bytes of a needle the index goes by.
const keySize = 4

// wordMarks belong to a word, as letters and digits do.
const wordMarks = "_-"

// An index finds many needles in one pass.
type index struct {
	// maybe has a bit for the hash of each key, and spares most map lookups.
	maybe []uint64
	byKey map[string][]needle
	// tiny needles count only as words of their own.
	tiny []string
}

// hash is multiplicative: the constant is 2^32 over the golden ratio.
func hash(key string) uint16 {
	return uint16((uint32(key[0]) | uint32(key[1])<<8 | uint32(key[2])<<16 | uint32(key[3])<<24) * 2654435761 >> 16)
}

func (x *index) add(needles []needle) {
	if x.byKey == nil {
		x.maybe, x.byKey = make([]uint64, 1<<16/64), map[string][]needle{}
	}
	for _, n := range needles {
		if len(n.text) < keySize {
			x.tiny = append(x.tiny, n.text)
		} else if key := n.text[:keySize]; !slices.Contains(x.byKey[key], n) {
			h := hash(key)
			x.maybe[h/64] |= 1 << (h % 64)
			x.byKey[key] = append(x.byKey[key], n)
		}
	}
}

func (x *index) find(text string, inPart bool) []span {
	// The characters at the edges of base64 hold a few bits of the secret. Beyond
	// them, an agent's words must stay in sight, even if it knows a secret.
	reach := 1
	if inPart {
		reach = len(text)
	}
	spans := x.scan(text, false, reach, nil)
	if inPart {
		spans = append(spans, x.scan(text, true, reach, spans)...)
	}
	for _, word := range x.tiny {
		for at := 0; ; at++ {
			next := strings.Index(text[at:], word)
			if next < 0 {
				break
			}
			at += next
			if end := at + len(word); (at == 0 || !isAlnum(text[at-1])) && (end == len(text) || !isAlnum(text[end])) {
				spans = append(spans, span{at, end})
			}
		}
	}
	return spans
}

// scan finds whole secrets or parts, but no hit that lies within one of skip.
// A hit grows by at most reach bytes on each side.
func (x *index) scan(text string, parts bool, reach int, skip []span) []span {
	var spans []span
	var last span // growing stops at the last hit, which keeps the work linear
	for at := 0; at+keySize <= len(text); at++ {
		key := text[at : at+keySize]
		if h := hash(key); x.maybe[h/64]&(1<<(h%64)) == 0 {
			continue
		}
		for len(skip) > 0 && skip[0].end <= at {
			skip = skip[1:]
		}
		for _, n := range x.byKey[key] {
			hit := span{at, at + len(n.text)}
			if n.part != parts || hit.end <= last.end || !strings.HasPrefix(text[at:], n.text) ||
				len(skip) > 0 && skip[0].start <= at && hit.end <= skip[0].end {
				continue
			}
			if n.grow != "" {
				hit = grow(text[:min(len(text), hit.end+reach)], hit, n.grow, max(last.end, hit.start-reach))
			}
			spans = append(spans, hit)
			last = hit
		}
	}
	return spans
}

// grow widens s over letters, digits and marks, but not to the left of floor.
func grow(text string, s span, marks string, floor int) span {
	belongs := func(c byte) bool { return isAlnum(c) || strings.IndexByte(marks, c) >= 0 }
	for s.start > floor && belongs(text[s.start-1]) {
		s.start--
	}
	for s.end < len(text) && belongs(text[s.end]) {
		s.end++
	}
	return s
}

func isAlnum(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' }
