package openapi

import (
	"regexp"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"
)

const maxReturns = 40

var (
	secretName = regexp.MustCompile(`(?i)secret|password|credential|(^|[^e])token$|(access|refresh).?token|(api|private|access).?key`)
	pathSyntax = regexp.MustCompile(`[.\[\]\\]`)
)

// returns proposes the plain fields of the first successful JSON response.
func (d *draft) returns(responses *openapi3.Responses) []any {
	all := responses.Map()
	for _, status := range sorted(all) {
		if !strings.HasPrefix(status, "2") || all[status] == nil || all[status].Value == nil {
			continue
		}
		if _, media := jsonContent(all[status].Value.Content); media != nil {
			var fields []any
			d.collect(&fields, "", valueOf(media.Schema), true)
			if len(fields) > maxReturns {
				d.note("returns has only the first %d of the response's fields", maxReturns)
				fields = fields[:maxReturns]
			}
			return fields
		}
	}
	return nil
}

// collect goes one level into lists of objects, where most APIs put their results.
func (d *draft) collect(fields *[]any, prefix string, schema *openapi3.Schema, top bool) {
	if schema.Items != nil {
		schema = valueOf(schema.Items)
	}
	properties, _ := propertiesOf(schema)
	for _, name := range sorted(properties) {
		path, property := prefix+pathSyntax.ReplaceAllString(name, `\$0`), valueOf(properties[name])
		switch {
		case name == "" || name == "*":
		case secretName.MatchString(name) || property.WriteOnly || property.Format == "password":
			d.note("returns leaves out %s, which may be a secret", path)
		case isPlain(property) || property.Items != nil && isPlain(valueOf(property.Items)):
			*fields = append(*fields, path)
		case top && property.Items != nil && len(*fields) <= maxReturns:
			d.collect(fields, path+"[].", property, false)
		}
	}
}

func isPlain(schema *openapi3.Schema) bool {
	return len(schema.Type.Slice()) > 0 && !schema.Type.Includes("object") && !schema.Type.Includes("array")
}
