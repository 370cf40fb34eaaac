package catalog

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/unicode/norm"

	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
)

func bindHTTP(call *Call, given map[string]any) error {
	spec := call.Entry.HTTP
	v, err := call.Entry.args.check(given)
	call.ShownArgs, call.Sensitive = v.shown(), v.sensitive()
	if err != nil {
		return err
	}
	if call.URL, err = v.url(call.Entry, false); err != nil {
		return err
	}
	// A list repeats its parameter's name, so small arguments can make a large URL.
	if len(call.URL) > maxURL {
		return fmt.Errorf("the URL would take %d bytes, and the limit is %d", len(call.URL), maxURL)
	}
	if call.ShownDestination, err = v.url(call.Entry, true); err != nil {
		return err
	}
	call.Header = http.Header{"Accept-Encoding": {"gzip"}}
	if len(spec.Returns) > 0 {
		call.Header.Set("Accept", "application/json")
	}
	switch {
	case spec.json != nil:
		body, present, err := v.json(spec.json)
		if err != nil {
			return err
		}
		if present {
			call.Body = Encode(body)
			call.Header.Set("Content-Type", "application/json")
		}
	case spec.form != nil:
		form, err := v.pairs(spec.form, false)
		if err != nil {
			return err
		}
		call.Body = []byte(form)
		call.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	}
	return v.setHeaders(call.Header, spec.headers)
}

// url builds the URL, or with hide what is shown of it.
func (v values) url(entry *Entry, hide bool) (string, error) {
	built := "https://" + endpoint.Authority(entry.Host)
	for _, segment := range entry.HTTP.path {
		text, err := v.fill(segment, func(name, text string) (string, error) {
			if hide && v.args[name].sensitive {
				return hidden(text), nil
			}
			return pathValue(name, text, v.args[name].slashes)
		})
		if err != nil {
			return "", err
		}
		if isDotSegment(text) {
			return "", fmt.Errorf("%s would move the request to another path", segment)
		}
		built += "/" + text
	}
	query, err := v.pairs(entry.HTTP.query, hide)
	if query != "" {
		built += "?" + query
	}
	return built, err
}

// pathValue encodes an argument for a path. Encoding alone is not enough:
// servers and their proxies decode, sometimes twice, before they route.
func pathValue(name, text, slashes string) (string, error) {
	plain := decodeFully(text)
	if strings.ContainsFunc(plain, unicode.IsControl) || strings.Contains(plain, `\`) || slashes == "" && strings.Contains(plain, "/") {
		return "", fmt.Errorf("%s is part of a path, and cannot have a slash, a backslash or a control character", name)
	}
	for part := range strings.SplitSeq(plain, "/") {
		if part == "" || isDotSegment(part) {
			return "", fmt.Errorf(`%s is part of a path, and cannot be empty, "." or ".."`, name)
		}
	}
	if slashes == "keep" {
		return escapeExcept(text, "/"), nil
	}
	return escapeExcept(text, ""), nil
}

// decodeFully returns what the most eager server would make of a path.
func decodeFully(text string) string {
	const rounds = 4
	for range rounds {
		var decoded strings.Builder
		for i := 0; i < len(text); i++ {
			if text[i] == '%' {
				if plain, err := url.PathUnescape(text[i:min(i+3, len(text))]); err == nil {
					decoded.WriteString(plain)
					i += 2
					continue
				}
			}
			decoded.WriteByte(text[i])
		}
		text = norm.NFKC.String(decoded.String())
	}
	return text
}

// isDotSegment also counts "..;x", which Java servers read as "..".
func isDotSegment(segment string) bool {
	segment = decodeFully(segment)
	segment = strings.TrimSpace(segment[:strings.IndexAny(segment+";", ";?#")])
	return segment == "." || segment == ".."
}

// escapeExcept percent-encodes all but the unreserved characters and keep.
func escapeExcept(text, keep string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'z' || strings.IndexByte("-._~"+keep, c) >= 0 {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}

// pairs encodes a query or a form.
func (v values) pairs(fields []field, hide bool) (string, error) {
	var pairs []string
	for _, f := range fields {
		name := escapeExcept(f.name, "")
		if f.bare {
			pairs = append(pairs, name)
			continue
		}
		texts, err := v.pairValues(f.value, hide)
		if err != nil {
			return "", err
		}
		for _, text := range texts {
			pairs = append(pairs, name+"="+text)
		}
	}
	return strings.Join(pairs, "&"), nil
}

func (v values) pairValues(t template, hide bool) ([]string, error) {
	if v.omits(t) {
		return nil, nil
	}
	list, isList := v.given[t.only()].([]any)
	if isList && hide && v.args[t.only()].sensitive {
		return []string{hidden(list)}, nil
	} else if isList {
		texts := make([]string, len(list))
		for i, item := range list {
			text, ok := scalarText(item)
			if !ok {
				return nil, fmt.Errorf("%s may hold only strings, numbers and booleans", t.only())
			}
			texts[i] = escapeExcept(text, "")
		}
		return texts, nil
	}
	encoded := make(template, len(t))
	for i, p := range t {
		encoded[i] = piece{escapeExcept(p.text, ""), p.arg}
	}
	text, err := v.fill(encoded, func(name, text string) (string, error) {
		if hide && v.args[name].sensitive {
			return hidden(text), nil
		}
		return escapeExcept(text, ""), nil
	})
	return []string{text}, err
}

func (v values) setHeaders(header http.Header, fields []field) error {
	for _, f := range fields {
		header.Del(f.name)
	}
	for _, f := range fields {
		if v.omits(f.value) {
			continue
		}
		text, err := v.fill(f.value, nil)
		if err != nil {
			return err
		}
		if !httpguts.ValidHeaderFieldValue(text) {
			return fmt.Errorf("%s goes into a header, and cannot have a control character", f.value)
		}
		header.Add(f.name, text)
	}
	return nil
}

// json fills a body. A string that is just {name} becomes the argument itself,
// of whatever type, and is not present if the argument is not.
func (v values) json(node any) (filled any, present bool, err error) {
	switch node := node.(type) {
	case template:
		if name := node.only(); name != "" {
			filled, present = v.given[name]
			return filled, present, nil
		}
		filled, err = v.fill(node, nil)
		return filled, true, err
	case []any:
		list := []any{}
		for _, inner := range node {
			item, present, failure := v.json(inner)
			if err = errors.Join(err, failure); present {
				list = append(list, item)
			}
		}
		return list, true, err
	case map[string]any:
		object := map[string]any{}
		for key, inner := range node {
			item, present, failure := v.json(inner)
			if err = errors.Join(err, failure); present {
				object[key] = item
			}
		}
		return object, true, err
	}
	return node, true, nil
}
