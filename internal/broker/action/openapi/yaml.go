package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"go.yaml.in/yaml/v4"
)

const (
	// maxMarks bounds the YAML that is parsed in one piece, by the punctuation that
	// values need. The parser holds about 200 bytes for each.
	maxMarks     = 3_000_000
	maxYAMLDepth = 1000
)

// yamlToJSON converts a document in pieces if it can. If that fails, for a mistake
// or an alias into another piece, the whole has the last word.
func yamlToJSON(text []byte) ([]byte, error) {
	w := newJSONWriter(text)
	if w.inPieces(text, pieceBytes, 0) == nil {
		return w.out, nil
	}
	top, err := parseYAML(text)
	if err != nil {
		return nil, err
	}
	w = newJSONWriter(text)
	err = w.value(top, 0)
	return w.out, err
}

func parseYAML(text []byte) (*yaml.Node, error) {
	marks := 0
	for _, mark := range []string{",", ":", "[", "{", "- ", "-\n", "? "} {
		marks += bytes.Count(text, []byte(mark))
	}
	if marks > maxMarks {
		return nil, errors.New("it has too many values to be read as YAML; convert it to JSON")
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	if len(document.Content) == 0 {
		return nil, errors.New("it is empty")
	}
	return document.Content[0], nil
}

type jsonWriter struct {
	out []byte
	// room is what the output, and the steps that write none, may come to.
	room int
}

func newJSONWriter(text []byte) *jsonWriter {
	return &jsonWriter{out: make([]byte, 0, len(text)), room: min(100*len(text)+4<<20, 3*maxFile)}
}

// step resolves an alias, and refuses those that multiply a file or lead in a circle.
func (w *jsonWriter) step(n *yaml.Node, depth int) (*yaml.Node, error) {
	if w.room--; len(w.out) > w.room || depth > maxYAMLDepth {
		return nil, errors.New("it nests too deep, or its aliases expand too far")
	}
	if n.Kind == yaml.AliasNode {
		return n.Alias, nil
	}
	return n, nil
}

func (w *jsonWriter) value(n *yaml.Node, depth int) error {
	n, err := w.step(n, depth)
	if err != nil {
		return err
	}
	switch n.Kind {
	case yaml.MappingNode:
		w.out = append(w.out, '{')
		err = w.members(n, map[string]bool{}, false, depth)
		w.out = append(w.out, '}')
	case yaml.SequenceNode:
		w.out = append(w.out, '[')
		for i := 0; i < len(n.Content) && err == nil; i++ {
			if i > 0 {
				w.out = append(w.out, ',')
			}
			err = w.value(n.Content[i], depth+1)
		}
		w.out = append(w.out, ']')
	default:
		w.scalar(n)
	}
	return err
}

// members writes a mapping's own keys, and then those that it merges with "<<".
// A merged key yields to one that is written already.
func (w *jsonWriter) members(mapping *yaml.Node, written map[string]bool, merged bool, depth int) error {
	var sources []*yaml.Node
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		key, err := w.step(mapping.Content[i], depth)
		switch value := mapping.Content[i+1]; {
		case err != nil:
		case key.Value == "<<" && key.ShortTag() == "!!merge":
			sources = append(sources, value)
		case written[key.Value] && !merged:
			err = fmt.Errorf("line %d: the key %.200q is there twice", key.Line, key.Value)
		case !written[key.Value]:
			w.key(key.Value, written)
			err = w.value(value, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return w.merge(sources, written, depth+1)
}

func (w *jsonWriter) merge(sources []*yaml.Node, written map[string]bool, depth int) error {
	for _, source := range sources {
		source, err := w.step(source, depth)
		switch {
		case err != nil:
		case source.Kind == yaml.SequenceNode:
			err = w.merge(source.Content, written, depth+1)
		case source.Kind == yaml.MappingNode:
			err = w.members(source, written, true, depth)
		default:
			err = fmt.Errorf("line %d: only a mapping can be merged", source.Line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *jsonWriter) key(name string, written map[string]bool) {
	if len(written) > 0 {
		w.out = append(w.out, ',')
	}
	written[name] = true
	w.encode(name)
	w.out = append(w.out, ':')
}

func (w *jsonWriter) scalar(n *yaml.Node) {
	switch n.ShortTag() {
	case "!!int", "!!float", "!!bool", "!!null":
		var value any
		if json.Valid([]byte(n.Value)) {
			value = json.RawMessage(n.Value) // 3.0 must not become 3
		} else if n.Decode(&value) != nil {
			value = n.Value
		}
		w.encode(value)
	default: // a date too, which JSON Schema takes for a string
		w.encode(n.Value)
	}
}

func (w *jsonWriter) encode(value any) {
	text, err := json.Marshal(value)
	if err != nil {
		text = []byte("null") // JSON has no infinity
	}
	w.out = append(w.out, text...)
}
