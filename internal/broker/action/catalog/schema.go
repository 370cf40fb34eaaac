package catalog

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// An argument is one value that the agent supplies.
type argument struct {
	// schema is JSON Schema, without the keys that only the catalog knows.
	schema    map[string]any
	validator *jsonschema.Schema
	sensitive bool
	optional  bool
	// slashes says what becomes of a slash in a path: "encode", "keep", or
	// nothing for a refusal.
	slashes string
	used    bool
}

type arguments map[string]*argument

// keywords are the JSON Schema keywords that an argument may use. References
// are not among them, so a schema never makes the broker read a file or a URL.
var keywords = []string{
	"type", "enum", "const", "default", "description", "pattern", "format", "minLength", "maxLength",
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
	"items", "minItems", "maxItems", "uniqueItems",
	"properties", "required", "additionalProperties", "minProperties", "maxProperties",
	"anyOf", "oneOf", "allOf", "not", "propertyNames", "prefixItems", "contains", "title", "examples", "deprecated",
}

// Formats are the values of "format" that are checked. "regex" is not among them,
// since compiling a short expression can take hundreds of megabytes.
var Formats = []string{
	"date", "date-time", "time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uri-reference", "uuid", "json-pointer", "semver",
}

var (
	ownKeys      = []string{"sensitive", "optional", "slashes"}
	types        = []string{"string", "integer", "number", "boolean", "array", "object", "null"}
	argumentName = regexp.MustCompile(`^[A-Za-z_][\w-]{0,63}$`)
)

func (t table) arguments() arguments {
	args := arguments{}
	for _, name := range sortedKeys(t.values) {
		if !argumentName.MatchString(name) {
			t.fail(t.path.with(name), "use up to 64 letters, digits, _ and -, and start with a letter", "%q cannot be an argument's name", name)
		}
		if _, ok := t.values[name].(map[string]any); ok {
			args[name] = t.table(name).argument()
		} else {
			t.fail(t.path.with(name), "write it like "+name+` = { type = "string" }`, "must be a JSON Schema")
			args[name] = &argument{}
		}
	}
	return args
}

func (t table) argument() *argument {
	before := len(t.problems)
	arg := &argument{
		schema:    t.schema(ownKeys, true),
		sensitive: t.flag("sensitive", false), optional: t.flag("optional", false), slashes: t.choice("slashes", "encode", "keep"),
	}
	if len(t.problems) > before {
		return arg
	}
	if !t.isTyped() && arg.schema["type"] == nil {
		t.warn(t.path, `add type = "string", or an enum`, "has no type, so a value of any type passes")
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.AssertFormat()
	const location = "urn:spoor:argument"
	err := compiler.AddResource(location, arg.schema)
	if err == nil {
		arg.validator, err = compiler.Compile(location)
	}
	if err != nil {
		t.failSchema(err)
		return arg
	}
	if fallback, ok := arg.schema["default"]; ok {
		if arg.optional = false; arg.sensitive {
			t.fail(t.path.with("default"), "remove it; a fixed secret belongs in a credential", "a sensitive argument's default would be shown to every agent")
		} else if err := arg.validate(fallback); err != nil {
			t.fail(t.path.with("default"), "change the default or the schema", "does not fit the schema: %v", err)
		}
	}
	return arg
}

func (t table) failSchema(err error) {
	const suggestion = "correct it to follow JSON Schema 2020-12"
	var invalid *jsonschema.SchemaValidationError
	if !errors.As(err, &invalid) {
		t.fail(t.path, suggestion, "%v", err)
		return
	}
	for _, cause := range causes(invalid.Err) {
		t.fail(t.path.with(cause.InstanceLocation...), suggestion, "%s", explain(cause))
	}
}

// schema checks what JSON Schema lets pass, such as a misspelt keyword that
// would restrict nothing. It returns a copy in which an object has only its
// listed properties, except where that would change a "not".
func (t table) schema(extra []string, closed bool) map[string]any {
	t.only(slices.Concat(keywords, extra)...)
	schema := maps.Clone(t.values)
	for _, key := range extra {
		delete(schema, key)
	}
	for _, item := range t.list("type") {
		if !slices.Contains(types, item.text) {
			t.fail(item.path, Suggest(item.text, types), "%q is not a type", item.text)
		}
	}
	if format := t.text("format"); format != "" && !slices.Contains(Formats, format) {
		t.fail(t.path.with("format"), Suggest(format, Formats), "%q would not be checked", format)
	}
	// JSON Schema would apply these keywords to strings, and let all else pass.
	if closed && !t.isTyped() && slices.ContainsFunc([]string{"pattern", "format", "minLength", "maxLength"}, t.has) {
		schema["type"] = "string"
	}
	t.checkPattern(closed)
	for _, key := range []string{"items", "additionalProperties", "not", "propertyNames", "contains"} {
		if _, ok := t.values[key].(map[string]any); ok {
			schema[key] = t.table(key).schema(nil, closed && key != "not")
		}
	}
	for _, key := range []string{"anyOf", "oneOf", "allOf", "prefixItems"} {
		t.copyBranches(schema, key, closed)
	}
	if properties := t.table("properties"); properties.values != nil {
		checked := map[string]any{}
		for name := range properties.values {
			checked[name] = properties.table(name).schema(nil, closed)
		}
		schema["properties"] = checked
	}
	if closed && !t.has("additionalProperties") && t.has("properties") {
		schema["additionalProperties"] = false
	}
	return schema
}

// copyBranches checks the list of schemas under key, if there is one.
func (t table) copyBranches(schema map[string]any, key string, closed bool) {
	list, ok := t.values[key].([]any)
	if !ok {
		return
	}
	list = slices.Clone(list)
	for i, inner := range list {
		values, ok := inner.(map[string]any)
		if !ok {
			continue
		}
		branch := table{t.compiler, t.path.with(key, strconv.Itoa(i)), values}.schema(nil, closed)
		// The branches of an allOf list an object's fields between them.
		if key == "allOf" && branch["additionalProperties"] != nil && values["additionalProperties"] == nil {
			delete(branch, "additionalProperties")
			schema["unevaluatedProperties"] = false
		}
		list[i] = branch
	}
	schema[key] = list
}

func (t table) isTyped() bool {
	return slices.ContainsFunc([]string{"type", "enum", "const", "anyOf", "oneOf", "allOf"}, t.has)
}

func (t table) checkPattern(restricts bool) {
	pattern := get(t, "pattern", "a string", `'^[a-z]+$'`, "^$")
	if _, err := regexp.Compile(pattern); err != nil {
		t.fail(t.path.with("pattern"), "use RE2 syntax, which has no lookaround or backreferences", "%v", err)
	} else if restricts && (!strings.HasPrefix(pattern, "^") || !strings.HasSuffix(pattern, "$")) {
		t.warn(t.path.with("pattern"), "start it with ^ and end it with $", "passes any value that merely contains a match")
	}
}

// validate never quotes a sensitive value.
func (a *argument) validate(value any) error {
	const mostShown = 5
	err := a.validator.Validate(value)
	if err == nil {
		return nil
	}
	var reasons []string
	for _, cause := range causes(err) {
		reason := explain(cause)
		if a.sensitive {
			reason = "fails the schema's " + strings.Join(cause.ErrorKind.KeywordPath(), ".")
		} else if len(cause.InstanceLocation) > 0 {
			reason = "at " + strings.Join(cause.InstanceLocation, ".") + ": " + reason
		}
		if reasons = append(reasons, reason); len(reasons) == mostShown {
			break
		}
	}
	return errors.New(strings.Join(reasons, ", "))
}

// causes returns the innermost errors of a validation.
func causes(err error) []*jsonschema.ValidationError {
	var failure *jsonschema.ValidationError
	if !errors.As(err, &failure) {
		return []*jsonschema.ValidationError{{ErrorKind: &kind.FalseSchema{}}}
	}
	var found []*jsonschema.ValidationError
	for _, cause := range failure.Causes {
		found = append(found, causes(cause)...)
	}
	if len(found) == 0 {
		found = append(found, failure)
	}
	return found
}

func explain(cause *jsonschema.ValidationError) string {
	if pattern, ok := cause.ErrorKind.(*kind.Pattern); ok {
		return "does not match " + pattern.Want // and spares the whole value
	}
	return cause.ErrorKind.LocalizedString(message.NewPrinter(language.English))
}

// offers reports whether the catalog itself spells out a value.
func (a *argument) offers(value any) bool {
	_, isEnum := a.schema["enum"]
	_, isConst := a.schema["const"]
	fallback, hasDefault := a.schema["default"]
	return isEnum || isConst || hasDefault && string(Encode(fallback)) == string(Encode(value))
}

func (a *argument) required() bool {
	_, hasDefault := a.schema["default"]
	return !hasDefault && !a.optional
}

// schema is the JSON Schema of an object with these arguments.
func (args arguments) schema() map[string]any {
	properties, required := map[string]any{}, []string{}
	for _, name := range sortedKeys(args) {
		if properties[name] = args[name].schema; args[name].required() {
			required = append(required, name)
		}
	}
	return objectSchema(properties, required...)
}

func objectSchema(properties map[string]any, required ...string) map[string]any {
	schema := map[string]any{"type": "object", "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

// checkUsed reports each argument that would be accepted and then dropped.
func (t table) checkUsed(args arguments, places string) {
	for _, name := range sortedKeys(args) {
		if !args[name].used {
			t.fail(t.path.with("args", name), "put {"+name+"} in "+places+", or remove it", "is not used")
		}
	}
}
