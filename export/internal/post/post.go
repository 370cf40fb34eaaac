// Package post sends one small request to a witness or a timestamp authority.
package post

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"
)

const (
	attempts       = 3
	defaultTimeout = 15 * time.Second
	defaultBackoff = 500 * time.Millisecond
	// Enough for 16 post-quantum signatures.
	maxReplyBytes = 128 << 10
)

// A Request needs only URL and Body. Sending it twice must do no harm.
type Request struct {
	URL         string
	ContentType string
	Body        []byte

	Transport http.RoundTripper
	Timeout   time.Duration // of one try
	Backoff   time.Duration // the first pause
}

// A Reply is an answer. Its body is hostile, and is cut off at 128 KiB.
type Reply struct {
	Status int
	Body   []byte
}

// Send tries again after failures that may pass.
func (r Request) Send(ctx context.Context) (Reply, error) {
	pause := cmp.Or(r.Backoff, defaultBackoff)
	for attempt := 1; ; attempt++ {
		reply, err := r.sendOnce(ctx)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		mayPass := err != nil && !untrusted || reply.Status == http.StatusTooManyRequests || reply.Status >= http.StatusInternalServerError
		if !mayPass || attempt == attempts {
			return reply, err
		}
		select {
		case <-ctx.Done():
			return Reply{}, context.Cause(ctx)
		case <-time.After(pause):
			pause *= 2
		}
	}
}

func (r Request) sendOnce(ctx context.Context) (Reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.URL, bytes.NewReader(r.Body))
	if err != nil {
		return Reply{}, withoutURL(err)
	}
	if r.ContentType != "" {
		request.Header.Set("Content-Type", r.ContentType)
	}
	client := http.Client{
		Transport: r.Transport,
		Timeout:   cmp.Or(r.Timeout, defaultTimeout),
		// A refusal is not signed, so it must come from the place that was named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if err != nil {
		return Reply{}, withoutURL(err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return Reply{}, fmt.Errorf("reading its answer: %w", err)
	}
	return Reply{response.StatusCode, answer}, nil
}

// withoutURL drops the URL from an error, since it may hold a token.
func withoutURL(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach it: %w", failed.Err)
	}
	return err
}

// Refusal describes a reply that was not expected.
func (r Reply) Refusal() error {
	return fmt.Errorf("it answered %d %s: %+.200q", r.Status, http.StatusText(r.Status), bytes.TrimSpace(r.Body))
}
