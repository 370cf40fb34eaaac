package openapi

import (
	"bytes"
	"errors"
	"iter"
	"regexp"

	"go.yaml.in/yaml/v4"
)

const (
	// pieceBytes is how much YAML the parser gets at a time. Its tree is twenty times as large.
	pieceBytes = 64 << 10
	// maxPieceDepth reaches components, their kinds, and one component's keys.
	maxPieceDepth = 4
)

var (
	errNotInPieces = errors.New("not a mapping that can be read in pieces")
	// opening is the mark that may begin a document, and the comments before it.
	opening = regexp.MustCompile(`^( *(#.*)?\n)*--- *\n`)
	// heading is a key whose value is on the lines below.
	heading = regexp.MustCompile(`^ *([\w/$][\w/${}.-]*): *\n`)
	// wholeOnly begins a line whose meaning depends on other entries: a second
	// document, a merge, or a key in two parts.
	wholeOnly = regexp.MustCompile(`^ *(---|\.\.\.|<<|\?|:)`)
)

// inPieces writes a mapping in block style, a few entries at a time. Indentation
// shows where they begin. A cut inside quotes or brackets leaves a piece that does
// not parse, so it cannot change the meaning.
func (w *jsonWriter) inPieces(text []byte, limit, depth int) error {
	if depth == 0 {
		text = text[len(opening.Find(text)):]
	}
	w.out = append(w.out, '{')
	written := map[string]bool{}
	var piece []byte
	for entry := range entries(text) {
		if entry == nil || wholeOnly.Match(entry) {
			return errNotInPieces
		}
		match := heading.FindSubmatch(entry)
		isLarge := len(entry) > limit && match != nil && depth < maxPieceDepth && !isList(entry[len(match[0]):])
		if !isLarge {
			piece = append(piece, entry...)
		}
		if isLarge || len(piece) > limit {
			if err := w.piece(piece, written, depth); err != nil {
				return err
			}
			piece = piece[:0]
		}
		if !isLarge {
			continue
		} else if written[string(match[1])] {
			return errNotInPieces
		}
		w.key(string(match[1]), written)
		if err := w.inPieces(entry[len(match[0]):], limit, depth+1); err != nil {
			return err
		}
	}
	if err := w.piece(piece, written, depth); err != nil || len(written) == 0 {
		return errNotInPieces
	}
	w.out = append(w.out, '}')
	return nil
}

func (w *jsonWriter) piece(text []byte, written map[string]bool, depth int) error {
	if len(text) == 0 {
		return nil
	}
	mapping, err := parseYAML(text)
	if err != nil || mapping.Kind != yaml.MappingNode || mapping.Style&yaml.FlowStyle != 0 {
		return errNotInPieces
	}
	return w.members(mapping, written, false, depth)
}

// entries cuts text before each key that is indented like the first, and drops the
// comments above that. A line that is indented less ends it with nil.
func entries(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		start, at, indent := 0, 0, -1
		for line := range bytes.Lines(text) {
			content := bytes.TrimLeft(line, " ")
			switch own := len(line) - len(content); {
			case isBlank(content):
			case indent < 0:
				indent = own
				start = at
			case own < indent:
				yield(nil)
				return
			case own == indent && !isList(content):
				if !yield(text[start:at]) {
					return
				}
				start = at
			}
			at += len(line)
		}
		yield(text[start:])
	}
}

func isBlank(line []byte) bool {
	line = bytes.TrimSpace(line)
	return len(line) == 0 || line[0] == '#'
}

// isList reports whether text begins with an item of a list.
func isList(text []byte) bool {
	text = bytes.TrimSpace(text)
	return bytes.HasPrefix(text, []byte("- ")) || bytes.HasPrefix(text, []byte("-\n")) || string(text) == "-"
}
