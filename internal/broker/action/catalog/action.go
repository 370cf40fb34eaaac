package catalog

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
)

var actionKeys = slices.Concat([]string{
	"credential", "method", "url", "query", "headers", "json", "form", "returns", "text",
	"ca_file", "private_network", "redirects", "redirect_hosts", "max_response_bytes",
}, behaviourKeys)

// A field is a query parameter, a form field or a header. Its name is fixed.
type field struct {
	name  string
	value template
	// bare is a query parameter without "=".
	bare bool
}

func (c *compiler) addAction(name string, t table) {
	if name == ToolSSHExec || name == ToolSSHDiagnose {
		t.fail(t.path, "choose another name", "%s is the name of a built-in tool", name)
	}
	t.only(actionKeys...)
	t.need("method", `"GET"`)
	t.need("url", `"https://…"`)
	method := t.choice("method", http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete)
	entry := t.behaviour(method == http.MethodGet || method == http.MethodHead)
	entry.Name, entry.Method, entry.Credential = name, method, t.credential()
	entry.PrivateNetwork = t.flag("private_network", false)
	entry.HTTP = &HTTP{MaxResponse: t.bytes("max_response_bytes", defaultResponse, maxResponse)}
	t.url(&entry)
	entry.HTTP.query = append(entry.HTTP.query, t.table("query").fields(entry.args, repeated)...)
	entry.HTTP.headers = t.table("headers").headers(entry.args)
	t.body(&entry)
	t.returns(entry.HTTP)
	t.trust(&entry)
	if t.has("url") {
		t.checkUsed(entry.args, "url, query, headers, json or form")
	}
	c.add(t.path, &entry)
}

func (t table) url(entry *Entry) {
	at, text := t.path.with("url"), t.text("url")
	if text == "" {
		return
	}
	scheme, rest, hasScheme := strings.Cut(text, "://")
	if !hasScheme {
		scheme, rest = "", text
	}
	end := strings.IndexAny(rest+"/", "/?#")
	authority, rest := rest[:end], rest[end:]
	var err error
	switch {
	case strings.ContainsAny(scheme+authority, "{}"):
		t.template(at, scheme+authority, entry.args, anyJSON)
		t.fail(at, "write one action for each host", "an argument cannot be part of the scheme, host or port")
	case !strings.EqualFold(scheme, "https"):
		t.fail(at, "start it with https://", "only https is allowed")
	case strings.Contains(authority, "@"):
		t.fail(at, "use a credential of kind basic", "has a user or password before its host")
	default:
		if entry.Host, err = endpoint.Normalize(authority, endpoint.HTTPSPort); err != nil {
			t.fail(at, "correct the host", "%v", err)
		} else if !entry.PrivateNetwork && looksPrivate(entry.Host) {
			t.warn(at, "add private_network = true", "%s is not a public address, so every call will be refused", entry.Host)
		}
	}
	fixed := placeholder.ReplaceAllString(rest, "x")
	if _, err := url.PathUnescape(fixed); err != nil || strings.ContainsAny(fixed, "#{}\\") || strings.ContainsFunc(fixed, isSpaceOrControl) {
		t.fail(at, "write arguments as {name}, and percent-encode the rest", "has a space, #, \\, a stray brace or a stray %%")
	}
	entry.Destination = "https://" + endpoint.Authority(entry.Host) + rest
	pathText, queryText, _ := strings.Cut(rest, "?")
	for segment := range strings.SplitSeq(strings.TrimPrefix(pathText, "/"), "/") {
		if isDotSegment(segment) {
			t.fail(at, "write the path that it leads to", "has the segment %q", segment)
		}
		parsed := t.template(at, segment, entry.args, oneValue)
		for i, p := range parsed {
			if _, err := url.PathUnescape(p.text); err != nil && !parsed.isFixed() {
				t.fail(at, "write a percent sign as %25", "an argument cannot complete a %% escape")
			}
			parsed[i].text = escapeExcept(p.text, "%!$&'()*+,;=:@")
		}
		entry.HTTP.path = append(entry.HTTP.path, parsed)
	}
	entry.HTTP.query = t.urlQuery(at, queryText, entry.args)
}

func (t table) urlQuery(at path, query string, args arguments) []field {
	var fields []field
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, hasValue := strings.Cut(pair, "=")
		t.checkFixedName(at, name, args)
		parsed := t.template(at, value, args, repeated)
		// Malformed escapes have been reported for the URL as a whole.
		for i, p := range parsed {
			parsed[i].text, _ = url.QueryUnescape(p.text)
		}
		name, _ = url.QueryUnescape(name)
		fields = append(fields, field{name, parsed, !hasValue})
	}
	return fields
}

func isSpaceOrControl(r rune) bool { return r <= ' ' || r == 0x7f }

func looksPrivate(hostPort string) bool {
	host, _, _ := net.SplitHostPort(hostPort)
	address, err := netip.ParseAddr(host)
	return err == nil && !endpoint.IsPublic(address) || host == "localhost" || strings.HasSuffix(host, ".localhost")
}

func (c *compiler) checkFixedName(at path, name string, args arguments) bool {
	fixed := c.template(at, name, args, anyJSON).isFixed()
	if !fixed {
		c.fail(at, "use a fixed name, and put the argument in its value", "an argument cannot be part of a name")
	}
	return fixed
}

func (t table) fields(args arguments, where place) []field {
	var fields []field
	for _, name := range sortedKeys(t.values) {
		at := t.path.with(name)
		if !t.checkFixedName(at, name, args) {
			continue
		}
		values, isList := t.values[name].([]any)
		if !isList {
			values = []any{t.values[name]}
		}
		for _, value := range values {
			text, ok := scalarText(value)
			if !ok {
				t.fail(at, "use a string, a number or a boolean; a name with a dot needs quotes", "cannot be a table")
			}
			fields = append(fields, field{name: name, value: t.template(at, text, args, where)})
		}
	}
	return fields
}

func (t table) headers(args arguments) []field {
	headers := t.fields(args, maybeText)
	for _, header := range headers {
		at := t.path.with(header.name)
		switch name := http.CanonicalHeaderKey(header.name); {
		case name == "Authorization" || name == "Proxy-Authorization" || name == "Cookie":
			t.fail(at, "store it with 'sp credential add', where it is kept secret", "the catalog is no place for a secret")
		case !credential.MaySetHeader(name):
			t.fail(at, "remove it", "is not a header that an action can set")
		case !httpguts.ValidHeaderFieldValue(header.value.String()):
			t.fail(at, "keep it on one line", "has a control character")
		case !header.value.isFixed() && reroutes(name):
			t.fail(at, "give it a fixed value", "an argument here could change the request's host, path or method")
		}
	}
	return headers
}

// reroutes reports whether some servers let a header stand in for the request line.
func reroutes(name string) bool {
	return name == "Forwarded" || slices.ContainsFunc([]string{"X-Forwarded-", "X-Http-Method", "X-Method-", "X-Original-", "X-Rewrite-", "X-Host"},
		func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

func (t table) body(entry *Entry) {
	entry.HTTP.form = t.table("form").fields(entry.args, repeated)
	if t.has("json") {
		entry.HTTP.json = t.jsonTemplate(t.path.with("json"), t.values["json"], entry.args)
	}
	if t.has("json") && t.has("form") {
		t.fail(t.path.with("form"), "keep json or form", "a request has one body")
	}
	for _, key := range []string{"json", "form"} {
		if t.has(key) && (entry.Method == http.MethodGet || entry.Method == http.MethodHead) {
			t.fail(t.path.with(key), `use query, or method = "POST"`, "a %s request has no body", entry.Method)
		}
	}
}

func (c *compiler) jsonTemplate(at path, value any, args arguments) any {
	switch value := value.(type) {
	case string:
		return c.template(at, value, args, anyJSON)
	case []any:
		list := make([]any, len(value))
		for i, inner := range value {
			list[i] = c.jsonTemplate(at.with(strconv.Itoa(i)), inner, args)
		}
		return list
	case map[string]any:
		object := map[string]any{}
		for key, inner := range value {
			c.checkFixedName(at.with(key), key, args)
			object[key] = c.jsonTemplate(at.with(key), inner, args)
		}
		return object
	}
	return value
}

func (t table) returns(spec *HTTP) {
	spec.Text, spec.Returns = t.flag("text", false), Fields{}
	for _, item := range t.list("returns") {
		if !spec.Returns.add(item.text) {
			t.fail(item.path, `write it like "state", "user.login" or "items[].name"`, "%q does not name a field", item.text)
		}
	}
	if spec.Text && len(spec.Returns) > 0 {
		t.fail(t.path.with("text"), "keep returns or text", "the agent gets chosen fields or the whole text, not both")
	}
}

// trust reads the settings that widen whom the action talks to.
func (t table) trust(entry *Entry) {
	spec := entry.HTTP
	if name := t.text("ca_file"); name != "" {
		var err error
		if spec.CA, err = t.readCA(name); err != nil {
			t.fail(t.path.with("ca_file"), "name a PEM file, relative to the catalog's folder", "%v", err)
		}
		entry.settings["ca_file"] = caDigest(spec.CA)
	}
	if t.flag("redirects", false) {
		spec.RedirectHosts = []string{entry.Host}
	} else if t.has("redirect_hosts") {
		t.fail(t.path.with("redirect_hosts"), "add redirects = true, or remove it", "has no effect")
	}
	for _, item := range t.list("redirect_hosts") {
		host, err := endpoint.Normalize(strings.TrimSpace(item.text), endpoint.HTTPSPort)
		if err != nil {
			t.fail(item.path, "give an exact HOST or HOST:PORT, with no wildcard", "%v", err)
		}
		spec.RedirectHosts = append(spec.RedirectHosts, host)
	}
}
