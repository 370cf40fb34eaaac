package openapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
)

// A description is an OpenAPI file, kept as JSON text. kin-openapi needs some
// seventy bytes for each byte that it reads, so it gets only an [excerpt].
type description struct {
	name string
	top  *node
}

func readDescription(name string, text []byte) (d *description, err error) {
	if !json.Valid(text) {
		text, err = yamlToJSON(text)
	}
	return &description{name, &node{raw: text}}, err
}

func (d *description) unusable(cause error) error {
	return fmt.Errorf("%s is not a self-contained OpenAPI 3 file: %w", d.name, cause)
}

// follow returns what a path's item refers to, or the item itself.
func (d *description) follow(item *node) (*node, error) {
	const mostHops = 32
	for range mostHops {
		ref := item.get("$ref").text()
		if ref == "" {
			return item, nil
		}
		keys := pointer(ref)
		if item = d.top.get(keys...); keys == nil || item == nil {
			return nil, fmt.Errorf("the reference %.200q leads to nothing in it", ref)
		}
	}
	return nil, errors.New("its paths refer to each other in a circle")
}

// pointer returns the keys of a reference such as #/components/schemas/Pet, or nil for any other kind.
func pointer(ref string) []string {
	path, ok := strings.CutPrefix(ref, "#/")
	if !ok {
		return nil
	}
	if unescaped, err := url.PathUnescape(path); err == nil {
		path = unescaped
	}
	keys := strings.Split(path, "/")
	for i, key := range keys {
		keys[i] = strings.ReplaceAll(strings.ReplaceAll(key, "~1", "/"), "~0", "~")
	}
	return keys
}

// A node is a JSON value that is taken apart only as far as it is asked. Nil is an absent one.
type node struct {
	raw    []byte
	opened bool
	inner  map[string]*node
}

// UnmarshalJSON implements json.Unmarshaler.
func (n *node) UnmarshalJSON(raw []byte) error {
	n.raw = bytes.Clone(raw)
	return nil
}

// MarshalJSON implements json.Marshaler.
func (n *node) MarshalJSON() ([]byte, error) { return n.raw, nil }

// members is nil unless the value is an object.
func (n *node) members() map[string]*node {
	if n == nil {
		return nil
	}
	if !n.opened {
		n.opened = true
		_ = json.Unmarshal(n.raw, &n.inner) // the text is valid, so it can only be no object
	}
	return n.inner
}

func (n *node) get(keys ...string) *node {
	for _, key := range keys {
		n = n.members()[key]
	}
	return n
}

// text returns a string, or a number as it is written: YAML needs no quotes around 3.0.
func (n *node) text() string {
	if n == nil || n.raw[0] == '{' || n.raw[0] == '[' {
		return ""
	}
	var text string
	if json.Unmarshal(n.raw, &text) != nil {
		return string(n.raw)
	}
	return text
}
