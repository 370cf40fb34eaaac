package openapi

import (
	"encoding/json"
	"fmt"

	"github.com/getkin/kin-openapi/openapi3"
)

const (
	// maxExcerpt bounds the schemas that are read for a draft. In some descriptions
	// each leads to all others, and a draft shows only the nearest.
	maxExcerpt = 4 << 20
	// maxKeys bounds one object, since kin-openapi compares each key with every other.
	maxKeys = 10_000
)

// An excerpter copies parts of a description, nearest first.
type excerpter struct {
	source *description
	copied map[string]any
	queue  [][]string
	seen   map[*node]bool
	bytes  int
	cut    bool
}

// excerpt returns a document with only the operations' paths, and what those refer
// to. It is not whole if some schemas had to be replaced.
func excerpt(operations []Operation) (_ *openapi3.T, whole bool, err error) {
	e := &excerpter{source: operations[0].source, copied: map[string]any{}, seen: map[*node]bool{}}
	e.copied["openapi"] = e.source.top.get("openapi").text()
	e.queue = [][]string{{"servers"}}
	for _, op := range operations {
		e.queue = append(e.queue, []string{"paths", op.Path})
	}
	for i := 0; i < len(e.queue); i++ {
		if err := e.take(e.queue[i]); err != nil {
			return nil, false, e.source.unusable(err)
		}
	}
	text, err := json.Marshal(e.copied)
	if err != nil {
		return nil, false, err
	}
	document, err := openapi3.NewLoader().LoadFromData(text)
	if err != nil {
		return nil, false, e.source.unusable(err)
	}
	return document, !e.cut, nil
}

// take copies the path or component that keys lead into. If there is none, the loader says so.
func (e *excerpter) take(keys []string) error {
	depth := 2
	if keys[0] == "components" {
		depth = 3
	}
	part, into := e.source.top, e.copied
	for i, key := range keys {
		if part = part.get(key); part == nil || e.seen[part] {
			return nil
		}
		if i+1 == min(depth, len(keys)) || part.members() == nil {
			e.seen[part] = true
			// The loader cannot follow a path to components/pathItems.
			if item, err := e.source.follow(part); keys[0] == "paths" && err == nil {
				part = item
			}
			isSchema := depth == 3 && len(keys) == 3 && keys[1] == "schemas"
			return e.put(into, key, part, isSchema)
		}
		if into[key] == nil {
			into[key] = map[string]any{}
		}
		into = into[key].(map[string]any)
	}
	return nil
}

func (e *excerpter) put(into map[string]any, key string, part *node, isSchema bool) error {
	e.bytes += len(part.raw)
	if isSchema && (e.bytes > maxExcerpt || len(into) >= maxKeys) {
		e.cut = true
		into[key] = map[string]any{"type": "object"}
		return nil
	}
	into[key] = part
	var value any
	_ = json.Unmarshal(part.raw, &value) // at worst, a number is too large
	return e.queueReferences(value)
}

func (e *excerpter) queueReferences(value any) error {
	inner, _ := value.([]any)
	if object, ok := value.(map[string]any); ok {
		if len(object) > maxKeys {
			return fmt.Errorf("an object in it has more than %d keys", maxKeys)
		}
		if ref, ok := object["$ref"].(string); ok && pointer(ref) != nil {
			e.queue = append(e.queue, pointer(ref))
		}
		for _, key := range sorted(object) {
			inner = append(inner, object[key])
		}
	}
	for _, value := range inner {
		if err := e.queueReferences(value); err != nil {
			return err
		}
	}
	return nil
}
