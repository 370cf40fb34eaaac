package redact

import (
	"encoding/base64"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"
)

const (
	minPart     = 8  // bytes at either end that identify a secret
	middlePart  = 12 // the same in its middle
	maxPart     = 16 // the same for text that reads like words
	minEncoding = 6  // an encoding shorter than this would match by chance
	minAnyCase  = 16 // a secret this long is itself in lower or upper case too
)

// A needle is one spelling of a secret, or of a part of one.
type needle struct {
	text string
	part bool
	// A hit grows over letters, digits and these characters, if there are any.
	grow string
}

// spellings returns the forms of text that undoing escapes does not reveal.
// For a part, secret is what it is a part of.
func spellings(text, secret string, part bool) []needle {
	grow := ""
	if part {
		grow = wordMarks + punctuation(secret)
	}
	needles := []needle{{text, part, grow}, {strings.ReplaceAll(text, " ", "+"), part, grow}}
	if !part && len(text) >= minAnyCase {
		needles = append(needles, needle{text: strings.ToLower(text)}, needle{text: strings.ToUpper(text)})
	}
	encoded := []string{hex.EncodeToString([]byte(text))}
	encoded = append(encoded, strings.ToUpper(encoded[0]))
	// Inside longer base64 the text starts at one of three offsets, and the
	// characters at its edges depend on its neighbours.
	for offset := range 3 {
		padded := append(make([]byte, offset), text...)
		first, end := (offset*8+5)/6, len(padded)*8/6
		for _, alphabet := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			encoded = append(encoded, alphabet.EncodeToString(padded)[first:max(first, end)])
		}
	}
	for _, form := range encoded {
		if len(form) >= minEncoding {
			needles = append(needles, needle{form, part, wordMarks + "+/"})
		}
	}
	return needles
}

func punctuation(secret string) string {
	var marks []byte
	for i := range len(secret) {
		if c := secret[i]; !isAlnum(c) && !slices.Contains(marks, c) {
			marks = append(marks, c)
		}
	}
	return string(marks)
}

// label matches the start of a token that is the same for everybody: a vendor's
// prefix such as "github_pat_", or all but the signature of a JWT.
var label = regexp.MustCompile(`^(?:eyJ[\w-]*\.[\w-]*\.|(?:[a-z]{2,10}[0-9]{0,2}[-_]){1,3}|AKIA|ASIA)`)

// labelLength leaves at least one part's worth of the secret.
func labelLength(secret string) int {
	return len(label.FindString(secret[:len(secret)-minPart]))
}

// parts returns the start, the end and the blocks between them.
func parts(secret string) []string {
	rest := secret[labelLength(secret):]
	head, tail := minPart, minPart
	for head < min(maxPart, len(rest)) && isWordy(rest[:head]) {
		head++
	}
	for tail < min(maxPart, len(rest)) && isWordy(rest[len(rest)-tail:]) {
		tail++
	}
	found := []string{rest[:head], rest[len(rest)-tail:]}
	for at := head; at+middlePart <= len(rest)-tail; at += middlePart {
		found = append(found, rest[at:at+middlePart])
	}
	// In a secret such as "deploy-production", a word is no sign of a leak.
	return slices.DeleteFunc(found, func(part string) bool { return len(part) < middlePart && isWordy(part) })
}

// isWordy reports whether text could well be an ordinary word or number.
func isWordy(text string) bool {
	has := func(text string, low, high rune) bool {
		return strings.ContainsFunc(text, func(r rune) bool { return low <= r && r <= high })
	}
	lower, digit := has(text, 'a', 'z'), has(text, '0', '9')
	mixed := digit && (lower || has(text, 'A', 'Z')) || lower && has(text[1:], 'A', 'Z')
	return !mixed
}
