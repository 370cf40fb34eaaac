package openapi

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/spoor-audit/spoor/internal/broker/action"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

// Options say what the description cannot.
type Options struct {
	Credential string
	// Server replaces the description's base URL.
	Server string
	// RequiredOnly leaves out optional parameters and fields.
	RequiredOnly bool
}

const preface = `# A draft. Before you apply it, fix what the agent need not choose, narrow each
# argument with an enum or a pattern, and cut returns down to what it needs.
`

// Draft returns a catalog with an action for each operation, of which there must be
// one at least. Comments say what could not be carried over.
func Draft(operations []Operation, options Options) (string, error) {
	document, whole, err := excerpt(operations)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	text.WriteString(preface)
	if !whole {
		text.WriteString("# These operations refer to too many schemas, so the farthest are taken for plain objects.\n")
	}
	taken := map[string]bool{}
	for _, name := range action.BuiltInTools() {
		taken[name] = true
	}
	for _, listed := range operations {
		op, err := listed.resolve(document)
		if err != nil {
			return "", err
		}
		server := cmp.Or(options.Server, op.server)
		if server == "" {
			return "", fmt.Errorf("the file names no https server for %s; give --server", op.ID)
		}
		d := &draft{
			Options: options, url: strings.TrimRight(server, "/") + op.Path,
			args: map[string]any{}, places: map[string]map[string]any{}, taken: map[string]bool{},
		}
		d.addParameters(op.parameters)
		d.addBody(op.spec.RequestBody)
		text.WriteString(d.write(uniqueName(op.ID, taken), op))
	}
	return text.String(), nil
}

// A draft is one action in the making.
type draft struct {
	Options
	url  string
	args map[string]any
	// places has the tables query, headers, json and form.
	places map[string]map[string]any
	// wholeBody is the placeholder of a JSON body that is one argument.
	wholeBody string
	taken     map[string]bool
	notes     []string
}

func (d *draft) note(format string, args ...any) {
	d.notes = append(d.notes, fmt.Sprintf(format, args...))
}

// addArgument returns the new argument's placeholder, or nothing if it is left out.
func (d *draft) addArgument(name, description string, from *openapi3.SchemaRef, required bool) string {
	if !required && d.RequiredOnly {
		return ""
	}
	converter := converter{budget: maxSchemas}
	schema := converter.convert(from, maxDepth)
	for _, note := range slices.Compact(converter.notes) {
		d.note("%s: %s", name, note)
	}
	if description = firstLine(description); description != "" {
		schema["description"] = description
	}
	if source := valueOf(from); source.Format == "password" || source.WriteOnly {
		schema["sensitive"] = true
	}
	// The service applies its own default, and one sent in an update would overwrite.
	if !required {
		schema["optional"] = true
	}
	argument := uniqueName(name, d.taken)
	d.args[argument] = schema
	return "{" + argument + "}"
}

func (d *draft) put(place, name, placeholder string) {
	if placeholder == "" {
		return
	}
	if d.places[place] == nil {
		d.places[place] = map[string]any{}
	}
	d.places[place][name] = placeholder
}

// addParameters takes an operation's own parameters first, which override its path's.
func (d *draft) addParameters(parameters openapi3.Parameters) {
	seen := map[[2]string]bool{}
	var inPath []string
	for _, ref := range parameters {
		if ref == nil || ref.Value == nil || seen[[2]string{ref.Value.In, ref.Value.Name}] {
			continue
		}
		p := ref.Value
		seen[[2]string{p.In, p.Name}] = true
		add := func() string {
			return d.addArgument(p.Name, p.Description, p.Schema, p.Required || p.In == openapi3.ParameterInPath)
		}
		kind := valueOf(p.Schema).Type
		repeats := p.In == openapi3.ParameterInQuery && cmp.Or(p.Style, "form") == "form" && (p.Explode == nil || *p.Explode)
		switch {
		case p.Schema == nil || kind.Includes("object") || kind.Includes("array") && !repeats:
			d.note("the %s parameter %s is left out: its encoding is not supported", p.In, p.Name)
		case p.In == openapi3.ParameterInPath:
			inPath = append(inPath, "{"+p.Name+"}", add())
		case p.In == openapi3.ParameterInQuery:
			d.put("query", p.Name, add())
		case p.In == openapi3.ParameterInHeader && credential.MaySetHeader(p.Name) && !slices.Contains(ignoredHeaders, http.CanonicalHeaderKey(p.Name)):
			d.put("headers", p.Name, add())
		default:
			d.note("the %s parameter %s is left out", p.In, p.Name)
		}
	}
	d.url = strings.NewReplacer(inPath...).Replace(d.url)
}

// ignoredHeaders are not the agent's to set.
var ignoredHeaders = []string{"Accept", "Content-Type", "Authorization", "Cookie"}

func (d *draft) addBody(ref *openapi3.RequestBodyRef) {
	if ref == nil || ref.Value == nil {
		return
	}
	place := "json"
	mediaType, media := jsonContent(ref.Value.Content)
	if media == nil {
		place, media = "form", ref.Value.Content["application/x-www-form-urlencoded"]
	}
	if media == nil {
		d.note("the body is left out: only JSON and forms are supported")
		return
	}
	if place == "json" && mediaType != "application/json" {
		d.put("headers", "Content-Type", mediaType)
	}
	properties, required := propertiesOf(valueOf(media.Schema))
	if len(properties) == 0 && place == "json" {
		d.wholeBody = d.addArgument("body", "", media.Schema, ref.Value.Required)
	}
	for _, name := range sorted(properties) {
		switch property := valueOf(properties[name]); {
		case property.ReadOnly:
		case place == "form" && property.Type.Includes("object"):
			d.note("the form field %s is left out: its encoding is not supported", name)
		default:
			d.put(place, name, d.addArgument(name, property.Description, properties[name], slices.Contains(required, name)))
		}
	}
}

func jsonContent(content openapi3.Content) (string, *openapi3.MediaType) {
	for _, name := range slices.Concat([]string{"application/json"}, sorted(content)) {
		if mediaType, _, _ := strings.Cut(name, ";"); content[name] != nil && strings.HasSuffix(mediaType, "json") {
			return mediaType, content[name]
		}
	}
	return "", nil
}

func (d *draft) write(name string, op resolved) string {
	returns := d.returns(op.spec.Responses)
	var b strings.Builder
	b.WriteString("\n")
	for _, note := range d.notes {
		fmt.Fprintf(&b, "# %s\n", safetext.Line(note))
	}
	fmt.Fprintf(&b, "[actions.%s]\n", name)
	for _, setting := range [][2]string{
		{"description", op.Summary}, {"credential", d.Credential}, {"method", op.Method}, {"url", d.url}, {"json", d.wholeBody},
	} {
		if setting[1] != "" {
			fmt.Fprintf(&b, "%-11s = %s\n", setting[0], tomlValue(setting[1]))
		}
	}
	for _, place := range sorted(d.places) {
		fmt.Fprintf(&b, "%-11s = %s\n", place, tomlValue(d.places[place]))
	}
	fmt.Fprintf(&b, "%-11s = %s\n", "returns", tomlValue(returns))
	if len(d.args) > 0 {
		fmt.Fprintf(&b, "\n[actions.%s.args]\n", name)
	}
	for _, argument := range sorted(d.args) {
		fmt.Fprintf(&b, "%s = %s\n", argument, tomlValue(d.args[argument]))
	}
	return b.String()
}
