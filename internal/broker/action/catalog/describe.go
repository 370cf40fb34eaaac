package catalog

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/crypto/ssh"
)

// An Input is something that the agent controls.
type Input struct {
	Name string `json:"name"`
	// Places are where it goes: path, query, header, body or command.
	Places    []string        `json:"places"`
	Schema    json.RawMessage `json:"schema"`
	Required  bool            `json:"required"`
	Sensitive bool            `json:"sensitive"`
}

// Inputs returns all that the agent controls, by name.
func (e *Entry) Inputs() []Input {
	if e.SSH != nil && e.SSH.argv == nil {
		return []Input{{"command", []string{"command"}, Encode(diagnoseSchema()), true, false}}
	}
	places := map[string][]string{}
	note := func(place string, templates ...template) {
		for _, p := range slices.Concat(templates...) {
			if !slices.Contains(places[p.arg], place) {
				places[p.arg] = append(places[p.arg], place)
			}
		}
	}
	if e.SSH != nil {
		note("command", e.SSH.argv...)
	} else {
		note("path", e.HTTP.path...)
		note("query", templatesIn(e.HTTP.query)...)
		note("header", templatesIn(e.HTTP.headers)...)
		note("body", templatesIn([]any{e.HTTP.form, e.HTTP.json})...)
	}
	inputs := []Input{}
	for _, name := range sortedKeys(e.args) {
		arg := e.args[name]
		schema := maps.Clone(arg.schema)
		delete(schema, "description")
		inputs = append(inputs, Input{name, places[name], Encode(schema), arg.required(), arg.sensitive})
	}
	return inputs
}

func templatesIn(node any) []template {
	var found []template
	switch node := node.(type) {
	case template:
		found = append(found, node)
	case []field:
		for _, f := range node {
			found = append(found, f.value)
		}
	case []any:
		for _, inner := range node {
			found = append(found, templatesIn(inner)...)
		}
	case map[string]any:
		found = templatesIn(slices.Collect(maps.Values(node)))
	}
	return found
}

// Paths returns the fields as dotted paths.
func (f Fields) Paths() []string {
	var paths []string
	for _, key := range sortedKeys(f) {
		if f[key] == nil {
			paths = append(paths, key)
		}
		for _, inner := range f[key].Paths() {
			paths = append(paths, key+"."+inner)
		}
	}
	return paths
}

// Fingerprints returns those of the host keys, as ssh-keygen prints them.
func (s *SSH) Fingerprints() []string {
	if len(s.HostKeys) == 0 {
		return []string{"(none yet)"}
	}
	var fingerprints []string
	for _, key := range s.HostKeys {
		fingerprints = append(fingerprints, ssh.FingerprintSHA256(key))
	}
	return fingerprints
}

func caDigest(pem string) string { return fmt.Sprintf("SHA-256 %x", sha256.Sum256([]byte(pem))) }
