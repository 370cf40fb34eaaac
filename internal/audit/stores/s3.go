package stores

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
	"strings"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/s3"
)

type s3Address s3.Config

func (a s3Address) open(o *Options) export.Store {
	config := s3.Config(a)
	config.Profile = cmp.Or(config.Profile, o.Profile)
	config.CAFile = o.CAFile
	config.Timeout = o.Timeout
	config.Retain = o.Retain
	config.Governance = o.Governance
	store, err := s3.New(config)
	if err != nil {
		return unusable{config.String(), err}
	}
	return store
}

func parseS3(u *url.URL) (address, error) {
	config := s3.Config{Bucket: u.Host, Prefix: strings.Trim(u.Path, "/")}
	if config.Bucket == "" || u.Port() != "" {
		return nil, errors.New("an S3 store is s3://BUCKET/PREFIX; a server other than Amazon's goes in ?endpoint=URL")
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New("the parameters of the store's URL are malformed; write them as ?NAME=VALUE&NAME=VALUE")
	}
	var addressing string
	fields := map[string]*string{
		"endpoint": &config.Endpoint, "region": &config.Region, "profile": &config.Profile,
		"credentials": (*string)(&config.Credentials), "addressing": &addressing,
	}
	for name, values := range query {
		if fields[name] == nil || len(values) > 1 {
			return nil, fmt.Errorf("the store's URL has an unknown or repeated parameter %q; it takes endpoint, region, profile, credentials and addressing", name)
		}
		*fields[name] = values[0]
	}
	config.VirtualHost = addressing == "virtual"
	if !config.VirtualHost && addressing != "" && addressing != "path" {
		return nil, errors.New("addressing must be path or virtual")
	}
	return s3Address(config), config.Validate()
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
