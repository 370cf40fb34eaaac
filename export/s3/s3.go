// Package s3 is the store for Amazon S3 and servers that speak its protocol.
//
// Settings and credentials come from the AWS SDK, and signing from minio-go. The
// three requests are made here, because minio-go's version listing ends without an
// error when it is cancelled and never ends on a truncated page that has no marker.
// A listing that silently lacks a checkpoint would hide a rollback.
package s3

import (
	"cmp"
	"context"
	"crypto/md5"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/spoor-audit/spoor/export"
)

// DefaultTimeout is the default of [Config].Timeout.
const DefaultTimeout = 20 * time.Second

// A Config names a store. An empty Endpoint, Region, Profile or CAFile comes
// from the usual AWS variables, or else from the AWS profile.
type Config struct {
	Bucket, Prefix string
	// Endpoint is the URL of a server other than Amazon's.
	Endpoint string
	// VirtualHost puts the bucket in Endpoint's host name and not in the path.
	VirtualHost bool
	Region      string
	Profile     string
	// CAFile holds PEM certificates that are trusted beside the system's.
	CAFile      string
	Credentials CredentialSource

	// Retain locks each new object for this long, in compliance mode unless
	// Governance is set. The bucket must have object lock.
	Retain     time.Duration
	Governance bool

	// Timeout bounds each try of a request. Large objects get more, and the wait for
	// keys gets three times as much.
	Timeout time.Duration
}

// Validate checks the fields that are set, without reading the AWS files.
func (c Config) Validate() error {
	if err := s3utils.CheckValidBucketName(c.Bucket); err != nil {
		return fmt.Errorf("bucket %q: %w", c.Bucket, err)
	}
	if prefix := strings.Trim(c.Prefix, "/"); prefix != "" && (prefix == "." || !fs.ValidPath(prefix)) {
		return fmt.Errorf("the prefix %q has a part that is empty or only dots", prefix)
	}
	if c.Credentials != Configured && c.Credentials != Instance && c.Credentials != Anonymous {
		return fmt.Errorf("credentials must be %s or %s", Instance, Anonymous)
	}
	_, err := parseEndpoint(c.Endpoint)
	return err
}

// String names the store.
func (c Config) String() string {
	name := "s3://" + path.Join(c.Bucket, c.Prefix)
	if c.Endpoint != "" {
		name += "?endpoint=" + c.Endpoint
	}
	return name
}

// New returns a store. It reads the AWS files, but makes no request.
func New(config Config) (export.Store, error) {
	if err := config.Validate(); err != nil {
		return nil, err
	}
	config.Timeout = cmp.Or(config.Timeout, DefaultTimeout)
	client, err := newClient(config)
	if err != nil {
		return nil, err
	}
	s := &store{config: config, client: client}
	if prefix := strings.Trim(config.Prefix, "/"); prefix != "" {
		s.prefix = prefix + "/"
	}
	return s, nil
}

type store struct {
	config Config
	client *client
	prefix string // empty, or ends in a slash

	// What this server turned out not to implement.
	noVersions, noConditions atomic.Bool
}

func (s *store) String() string { return s.config.String() }

func (s *store) Get(ctx context.Context, name, version string, limit int) ([]byte, error) {
	r := request{method: http.MethodGet, key: s.prefix + name, limit: limit}
	if generation, ok := strings.CutPrefix(version, generationMark); ok {
		r.query = url.Values{"generation": {generation}}
	} else if version != "" {
		r.query = url.Values{"versionId": {version}}
	}
	answer, err := s.client.do(ctx, r)
	if hasStatus(err, http.StatusNotFound) && !hasCode(err, "NoSuchBucket") {
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", name, err)
	}
	return answer.body, nil
}

func (s *store) Add(ctx context.Context, name string, content []byte) error {
	if err := s.add(ctx, s.prefix+name, content); err != nil {
		return fmt.Errorf("adding %s: %w", name, err)
	}
	return nil
}

func (s *store) add(ctx context.Context, key string, content []byte) error {
	// Some servers ignore If-None-Match, so look first.
	if err := s.checkFree(ctx, key); err != nil {
		return err
	}
	answer, err := s.put(ctx, key, content, !s.noConditions.Load())
	if hasStatus(err, http.StatusNotImplemented) {
		if answer, err = s.put(ctx, key, content, false); err == nil {
			s.noConditions.Store(true)
		}
	}
	switch {
	case hasStatus(err, http.StatusPreconditionFailed):
		return fs.ErrExist
	case hasStatus(err, http.StatusConflict):
		// An earlier try of this very request may have succeeded.
		return cmp.Or(s.checkFree(ctx, key), err)
	case err == nil && s.config.Retain > 0 && cmp.Or(answer.header.Get("X-Amz-Version-Id"), "null") == "null":
		return errors.New("the server kept no version of the object, so it is not locked; use a bucket that has object lock")
	}
	return err
}

// checkFree returns fs.ErrExist if the key has a current version.
func (s *store) checkFree(ctx context.Context, key string) error {
	_, err := s.client.do(ctx, request{method: http.MethodHead, key: key})
	switch {
	case err == nil:
		return fs.ErrExist
	case hasStatus(err, http.StatusNotFound):
		return nil
	case !errors.As(err, new(*serverError)) || mayPass(err):
		return err
	}
	// Without s3:ListBucket, an absent key gets 403. A listing is slower on some
	// servers, but it answers, or else gives a reason as HEAD cannot.
	taken := false
	err = s.list(ctx, key, func(e entry) bool {
		taken = e.Key == key && e.IsLatest && !e.isDeleteMarker()
		return e.Key == key && !e.IsLatest
	})
	if err == nil && taken {
		return fs.ErrExist
	}
	return err
}

func (s *store) put(ctx context.Context, key string, content []byte, conditional bool) (*response, error) {
	// Object lock demands a checksum, and Content-MD5 is the one that every server takes.
	sum := md5.Sum(content)
	header := http.Header{"Content-Md5": {base64.StdEncoding.EncodeToString(sum[:])}, "Content-Type": {"application/octet-stream"}}
	if conditional {
		header.Set("If-None-Match", "*")
	}
	if s.config.Retain > 0 {
		mode := "COMPLIANCE"
		if s.config.Governance {
			mode = "GOVERNANCE"
		}
		header.Set("X-Amz-Object-Lock-Mode", mode)
		header.Set("X-Amz-Object-Lock-Retain-Until-Date", time.Now().Add(s.config.Retain).UTC().Format(time.RFC3339))
	}
	return s.client.do(ctx, request{method: http.MethodPut, key: key, header: header, body: content})
}
