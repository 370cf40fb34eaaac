package s3

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/signer"

	"github.com/spoor-audit/spoor/internal/host/file"
)

const (
	tries      = 4
	firstPause = 200 * time.Millisecond
	// slowestRate, in bytes a second, sets the extra time for a large object.
	slowestRate   = 32 << 10
	maxErrorBytes = 16 << 10
	maxCABytes    = 4 << 20
)

var regionPattern = regexp.MustCompile(`^[A-Za-z0-9_-]{1,63}$`)

// A client signs and sends requests about one bucket.
type client struct {
	http        *http.Client
	credentials aws.CredentialsProvider // nil for anonymous requests
	bucket      string
	endpoint    *url.URL // nil for Amazon
	virtualHost bool
	region      atomic.Pointer[string]
	timeout     time.Duration
}

func newClient(config Config) (*client, error) {
	ctx := context.Background() // nothing here makes a request
	settings, err := loadSettings(ctx, config)
	if err != nil {
		return nil, err
	}
	defer settings.close()
	c := &client{bucket: config.Bucket, virtualHost: config.VirtualHost, timeout: config.Timeout}
	if !regionPattern.MatchString(settings.Region) {
		return nil, fmt.Errorf("%q is not the name of a region", settings.Region)
	}
	c.region.Store(new(settings.Region))
	if c.endpoint, err = parseEndpoint(settings.Endpoint); err != nil {
		return nil, err
	}
	var ca []byte
	if c.http, ca, err = newHTTPClient(settings.CAFile); err != nil {
		return nil, err
	}
	c.credentials, err = settings.credentials(ctx, c.http, ca)
	return c, err
}

func parseEndpoint(endpoint string) (*url.URL, error) {
	if endpoint == "" {
		return nil, nil
	}
	u, err := url.Parse(endpoint)
	if err != nil || u.Scheme != "https" && u.Scheme != "http" || u.Host == "" || u.User != nil || u.RawQuery != "" {
		// It is not quoted, since it may hold a password.
		return nil, errors.New("the endpoint must look like https://HOST[:PORT], with no user name or password")
	}
	return u, nil
}

// newHTTPClient also returns the text of the CA file, if there is one.
func newHTTPClient(caFile string) (_ *http.Client, pem []byte, err error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute, DisableCompression: true}
	if caFile != "" {
		if pem, err = file.ReadText(caFile, maxCABytes); err != nil {
			return nil, nil, fmt.Errorf("reading the CA file: %w", err)
		}
		pool, err := x509.SystemCertPool()
		if err != nil {
			pool = x509.NewCertPool()
		}
		if !pool.AppendCertsFromPEM(pem) {
			return nil, nil, fmt.Errorf("the CA file %s holds no PEM certificate", caFile)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: pool}
	}
	// A redirect would carry the session token to a host that nobody named.
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, pem, nil
}

type request struct {
	method string
	key    string // empty for the bucket itself
	query  url.Values
	header http.Header
	body   []byte
	limit  int // of the answer's body, which is cut there
}

type response struct {
	header http.Header
	body   []byte
}

// do sends a request until it succeeds, fails for good, or is out of tries.
func (c *client) do(ctx context.Context, r request) (*response, error) {
	for try, pause := 1, firstPause; ; try, pause = try+1, 2*pause {
		answer, err := c.send(ctx, r)
		if err == nil || try == tries || !mayPass(err) {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-time.After(pause/2 + rand.N(pause)):
		}
	}
}

func (c *client) send(ctx context.Context, r request) (*response, error) {
	keys, err := c.keys(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timer := time.AfterFunc(c.timeFor(len(r.body)), func() { cancel(errTimeout) })
	defer timer.Stop()

	region := *c.region.Load()
	req, err := c.sign(ctx, r, keys, region)
	if err != nil {
		return nil, err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, transportError(ctx, err)
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		body, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // the status says enough
		failure := parseError(resp, body)
		failure.moved = failure.Region != region && regionPattern.MatchString(failure.Region)
		if failure.moved {
			c.region.Store(&failure.Region)
		}
		return nil, failure
	}
	timer.Reset(c.timeFor(int(min(resp.ContentLength, int64(r.limit)))))
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(r.limit)))
	if err != nil {
		return nil, transportError(ctx, err)
	}
	return &response{resp.Header, body}, nil
}

func (c *client) timeFor(bytes int) time.Duration {
	return c.timeout + time.Duration(bytes/slowestRate)*time.Second
}

// keys returns cached keys, or waits for new ones.
func (c *client) keys(ctx context.Context) (aws.Credentials, error) {
	if c.credentials == nil {
		return aws.Credentials{}, nil
	}
	// The extra second lets a credential_process be killed before this program ends.
	ctx, cancel := context.WithTimeout(ctx, keysTimeout(c.timeout)+time.Second)
	defer cancel()
	keys, err := c.credentials.Retrieve(ctx)
	if err != nil {
		return keys, explainCredentials(err)
	}
	return keys, nil
}

func (c *client) sign(ctx context.Context, r request, keys aws.Credentials, region string) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, c.url(r, region), bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	if r.header != nil {
		req.Header = r.header.Clone()
	}
	sum := sha256.Sum256(r.body)
	req.Header.Set("X-Amz-Content-Sha256", hex.EncodeToString(sum[:]))
	return signer.SignV4(*req, keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken, region), nil
}

func (c *client) url(r request, region string) string {
	var u url.URL
	virtualHost := c.virtualHost
	if c.endpoint != nil {
		u = *c.endpoint
	} else {
		u = url.URL{Scheme: "https", Host: amazonHost(region)}
		// Amazon's certificate does not match a host name for a bucket with a dot.
		virtualHost = s3utils.CheckValidBucketNameStrict(c.bucket) == nil && !strings.Contains(c.bucket, ".")
	}
	u.Path = strings.TrimSuffix(u.Path, "/")
	if virtualHost {
		u.Host = c.bucket + "." + u.Host
	} else {
		u.Path += "/" + c.bucket
	}
	u.Path += "/" + r.key
	u.RawPath, u.RawQuery = s3utils.EncodePath(u.Path), s3utils.QueryEncode(r.query)
	return u.String()
}

// transportError drops the long URL that net/http puts in its errors.
func transportError(ctx context.Context, err error) error {
	var wrapped *url.Error
	if errors.As(err, &wrapped) {
		err = wrapped.Err
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return certificateError{err}
	}
	return cmp.Or(context.Cause(ctx), err)
}
