package stores

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/folder"
	"github.com/spoor-audit/spoor/export/s3"
)

// A scheme has two letters or more, which tells it from a Windows drive. A
// mistyped S3 URL must not become a folder on this very machine.
var urlPattern = regexp.MustCompile(`(?i)^([a-z][a-z0-9+.-]+:/|s3:|s3//|file:)`)

// A Location is a parsed store URL.
type Location struct {
	// Folder is an absolute path. It is empty for an S3 store.
	Folder string
	S3     s3.Config
}

// IsS3 reports whether the location is a bucket.
func (l Location) IsS3() bool { return l.Folder == "" }

// Parse reads a store URL. Its errors never quote the URL, in case someone put
// a secret there.
func Parse(raw string) (Location, error) {
	raw = strings.TrimSpace(raw)
	if !urlPattern.MatchString(raw) {
		return parseFolder(raw)
	}
	u, err := url.Parse(raw)
	switch {
	case err != nil || u.Fragment != "":
		return Location{}, errors.New("the store's URL is malformed; write %, # and ? in a name as %25, %23 and %3F")
	case u.User != nil:
		return Location{}, errors.New("a store's URL must hold no credentials; use the AWS variables or --aws-profile")
	case u.Scheme == "s3" || u.Scheme == "":
		return parseS3(u)
	case u.Scheme != "file":
		return Location{}, fmt.Errorf("%s:// is no kind of store; give a folder, file:///PATH or s3://BUCKET/PREFIX?endpoint=URL", u.Scheme)
	case u.Host != "" && u.Host != "localhost" || u.RawQuery != "" || u.Opaque != "":
		return Location{}, errors.New("a file URL has three slashes and no parameters: file:///PATH")
	}
	if drive := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(drive) != "" {
		return parseFolder(drive)
	}
	return parseFolder(u.Path)
}

func parseFolder(dir string) (Location, error) {
	if dir == "" {
		return Location{}, errors.New("the store's URL is empty")
	}
	// No shell expands the tilde in --store=~/x or in a service's environment.
	if rest, ok := strings.CutPrefix(dir, "~/"); ok {
		home, err := os.UserHomeDir()
		if err != nil {
			return Location{}, err
		}
		dir = filepath.Join(home, rest)
	}
	dir, err := filepath.Abs(dir)
	return Location{Folder: dir}, err
}

func parseS3(u *url.URL) (Location, error) {
	config := s3.Config{Bucket: u.Host, Prefix: strings.Trim(u.Path, "/")}
	if config.Bucket == "" || u.Port() != "" {
		return Location{}, errors.New("an S3 store is s3://BUCKET/PREFIX; a server other than Amazon's goes in ?endpoint=URL")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return Location{}, errors.New("the parameters of the store's URL are malformed; write them as ?NAME=VALUE&NAME=VALUE")
	}
	var addressing string
	fields := map[string]*string{
		"endpoint": &config.Endpoint, "region": &config.Region, "profile": &config.Profile,
		"credentials": (*string)(&config.Credentials), "addressing": &addressing,
	}
	for name, values := range query {
		if fields[name] == nil || len(values) > 1 {
			return Location{}, fmt.Errorf("the store's URL has an unknown or repeated parameter %q; it takes endpoint, region, profile, credentials and addressing", name)
		}
		*fields[name] = values[0]
	}
	config.VirtualHost = addressing == "virtual"
	if !config.VirtualHost && addressing != "" && addressing != "path" {
		return Location{}, errors.New("addressing must be path or virtual")
	}
	return Location{S3: config}, config.Validate()
}

func (l Location) open(o *Options) export.Store {
	if !l.IsS3() {
		return folder.New(l.Folder)
	}
	config := l.S3
	config.Profile, config.CAFile, config.Timeout = cmp.Or(config.Profile, o.Profile), o.CAFile, o.Timeout
	config.Retain, config.Governance = o.Retain, o.Governance
	store, err := s3.New(config)
	if err != nil {
		return unusable{config.String(), err}
	}
	return store
}

// An unusable store gives the same error to every call.
type unusable struct {
	name string
	err  error
}

func (u unusable) List(context.Context, string) iter.Seq2[export.Object, error] {
	return func(yield func(export.Object, error) bool) { yield(export.Object{}, u.err) }
}

func (u unusable) Get(context.Context, string, string, int) ([]byte, error) { return nil, u.err }
func (u unusable) Add(context.Context, string, []byte) error                { return u.err }
func (u unusable) String() string                                           { return u.name }
