package stores

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"

	"github.com/spoor-audit/spoor/export"
)

// kinds has every kind of store. A path with no scheme is of the first.
var kinds = []Kind{
	{Scheme: "file", form: "file:///PATH", parse: parseFileURL},
	{Scheme: "s3", form: "s3://BUCKET/PREFIX?endpoint=URL", parse: parseS3, Remote: true, locks: true},
}

// A Kind is the stores that share a URL scheme.
type Kind struct {
	Scheme string
	Remote bool // it is reached over the network

	locks bool   // it can lock objects, for --retain
	form  string // how its URL is written
	parse func(*url.URL) (address, error)
}

// An address is what a kind reads from a URL. Two that are == name one store.
type address interface {
	open(*Options) export.Store
}

// A Location is a parsed store URL.
type Location struct {
	Kind
	// Absolute names the store so that it means the same from any folder.
	Absolute string

	address address
}

// A scheme has two letters or more, which tells it from a Windows drive.
var schemePattern = regexp.MustCompile(`(?i)^([a-z][a-z0-9+.-]+)(:/|:|//)`)

// Parse reads a store URL. Its errors never quote the URL, in case someone put
// a secret there.
func Parse(raw string) (Location, error) {
	raw = strings.TrimSpace(raw)
	l := Location{Kind: kinds[0], Absolute: raw}
	var err error
	if kind, isURL := kindOf(raw); isURL {
		l.Kind = kind
		l.address, err = kind.parseURL(raw)
	} else {
		l.address, err = parseFolder(raw)
	}
	if dir, ok := l.address.(folderAddress); ok {
		l.Absolute = string(dir)
	}
	return l, err
}

// kindOf takes "s3:x" and "s3//x" for URLs too: a mistyped one must not become
// a folder on this very machine. An unknown kind has only its scheme.
func kindOf(raw string) (kind Kind, isURL bool) {
	match := schemePattern.FindStringSubmatch(raw)
	if match == nil {
		return Kind{}, false
	}
	scheme, separator := strings.ToLower(match[1]), match[2]
	for _, kind := range kinds {
		if kind.Scheme == scheme {
			return kind, separator != "//" || kind.Remote
		}
	}
	return Kind{Scheme: scheme}, separator == ":/"
}

func (k Kind) parseURL(raw string) (address, error) {
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Fragment != "":
		return nil, errors.New("the store's URL is malformed; write %, # and ? in a name as %25, %23 and %3F")
	case u.User != nil:
		return nil, errors.New("a store's URL must hold no credentials; use the AWS variables or --aws-profile")
	case k.parse != nil:
		return k.parse(u)
	}
	var forms []string
	for _, known := range kinds {
		forms = append(forms, known.form)
	}
	return nil, fmt.Errorf("%s:// is no kind of store; give a folder, %s", k.Scheme, strings.Join(forms, " or "))
}
