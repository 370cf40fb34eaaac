package openapi

import (
	"maps"
	"regexp"
	"slices"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
)

// References can form cycles, and can multiply a small file without end.
const (
	maxDepth   = 5
	maxSchemas = 200
)

func valueOf(ref *openapi3.SchemaRef) *openapi3.Schema {
	if ref == nil || ref.Value == nil {
		return &openapi3.Schema{}
	}
	return ref.Value
}

// merged returns a schema and all that it includes with allOf.
func merged(schema *openapi3.Schema) []*openapi3.Schema {
	all := []*openapi3.Schema{schema}
	for i := 0; i < len(all); i++ {
		for _, ref := range all[i].AllOf {
			if part := valueOf(ref); len(all) < maxSchemas && !slices.Contains(all, part) {
				all = append(all, part)
			}
		}
	}
	return all
}

func propertiesOf(schema *openapi3.Schema) (properties openapi3.Schemas, required []string) {
	properties = openapi3.Schemas{}
	for _, part := range merged(schema) {
		maps.Copy(properties, part.Properties)
		required = append(required, part.Required...)
	}
	return properties, required
}

// A converter turns an OpenAPI schema into the catalog's JSON Schema.
type converter struct {
	budget int
	notes  []string
}

func (c *converter) convert(ref *openapi3.SchemaRef, depth int) map[string]any {
	if c.budget--; c.budget < 0 || depth == 0 {
		c.notes = append(c.notes, "its schema is too deep or too large, and was cut short")
		return map[string]any{"type": "object", "additionalProperties": false}
	}
	source, schema := valueOf(ref), map[string]any{}
	for _, part := range merged(source) {
		c.copyLimits(schema, part)
		if part.Items != nil {
			schema["items"] = c.convert(part.Items, depth-1)
		}
	}
	var choices []any
	for _, choice := range slices.Concat(source.OneOf, source.AnyOf) {
		if !valueOf(choice).Type.Is("null") {
			choices = append(choices, c.convert(choice, depth-1))
		}
	}
	switch hasProperties := c.copyProperties(schema, source, depth); {
	case hasProperties:
	case len(choices) == 1:
		maps.Copy(schema, choices[0].(map[string]any))
	case len(choices) > 1:
		schema["anyOf"] = choices
	case schema["type"] == nil && schema["enum"] == nil:
		schema["type"] = "string"
		c.notes = append(c.notes, "it has no type, and is taken for a string")
	}
	return schema
}

func (c *converter) copyProperties(schema map[string]any, source *openapi3.Schema, depth int) bool {
	properties, required := propertiesOf(source)
	converted, needed := map[string]any{}, []any{}
	for _, name := range sorted(properties) {
		if valueOf(properties[name]).ReadOnly || c.budget < 0 {
			continue
		}
		converted[name] = c.convert(properties[name], depth-1)
		if slices.Contains(required, name) {
			needed = append(needed, name)
		}
	}
	if len(converted) > 0 {
		schema["type"], schema["properties"] = "object", converted
	}
	if len(needed) > 0 {
		schema["required"] = needed
	}
	return len(properties) > 0
}

func (c *converter) copyLimits(schema map[string]any, from *openapi3.Schema) {
	set := func(key string, value any, present bool) {
		if present {
			schema[key] = value
		}
	}
	var types []any
	for _, name := range from.Type.Slice() {
		if name != "null" {
			types = append(types, name)
		}
	}
	set("type", types, len(types) > 1)
	if len(types) == 1 {
		schema["type"] = types[0]
	}
	// TOML has no null.
	enum := slices.DeleteFunc(append(slices.Clone(from.Enum), from.Const), func(value any) bool { return value == nil })
	set("enum", enum, len(enum) > 0)
	set("format", from.Format, slices.Contains(catalog.Formats, from.Format))
	if _, err := regexp.Compile(from.Pattern); err != nil {
		c.notes = append(c.notes, "its pattern is left out, since it is not in RE2 syntax")
	} else {
		set("pattern", from.Pattern, from.Pattern != "")
	}
	set("minLength", from.MinLength, from.MinLength > 0)
	set("minItems", from.MinItems, from.MinItems > 0)
	set("uniqueItems", true, from.UniqueItems)
	setFrom(schema, "maxLength", from.MaxLength)
	setFrom(schema, "maxItems", from.MaxItems)
	setFrom(schema, "multipleOf", from.MultipleOf)
	setBound(schema, "minimum", "exclusiveMinimum", from.Min, from.ExclusiveMin)
	setBound(schema, "maximum", "exclusiveMaximum", from.Max, from.ExclusiveMax)
}

func setFrom[T any](schema map[string]any, key string, value *T) {
	if value != nil {
		schema[key] = *value
	}
}

// setBound reads both the flag of OpenAPI 3.0 and the number of 3.1.
func setBound(schema map[string]any, key, exclusiveKey string, bound *float64, exclusive openapi3.ExclusiveBound) {
	if exclusive.Bool != nil && *exclusive.Bool {
		key = exclusiveKey
	}
	setFrom(schema, key, bound)
	setFrom(schema, exclusiveKey, exclusive.Value)
}
