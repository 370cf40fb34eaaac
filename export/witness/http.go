package witness

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
)

const (
	attempts       = 3
	defaultTimeout = 15 * time.Second
	defaultBackoff = 500 * time.Millisecond
	// Enough for 16 post-quantum signatures.
	maxReplyBytes = 128 << 10
)

func endpointOf(w checkpoint.Witness) (string, error) {
	if w.URL == "" {
		return "", ErrNoURL
	}
	prefix, err := url.Parse(w.URL)
	if err != nil || prefix.Host == "" || prefix.Scheme != "https" && prefix.Scheme != "http" {
		return "", errors.New("its URL in the policy must begin with https:// or http://")
	}
	return prefix.JoinPath("add-checkpoint").String(), nil
}

// encodeRequest stays within the protocol's 63 lines of proof, since no log is
// larger than [chain.MaxSequence].
func encodeRequest(old uint64, path []chain.Digest, signed []byte) []byte {
	body := fmt.Appendf(nil, "old %d\n", old)
	for _, hash := range path {
		body = append(base64.StdEncoding.AppendEncode(body, hash[:]), '\n')
	}
	return append(append(body, '\n'), signed...)
}

type reply struct {
	status int
	body   []byte
}

// post tries again after failures that may pass. A request whose answer was
// lost does no harm: the witness then reports the size that it moved to.
func (c *Client) post(ctx context.Context, endpoint string, body []byte) (reply, error) {
	pause := cmp.Or(c.Backoff, defaultBackoff)
	for attempt := 1; ; attempt++ {
		r, err := c.postOnce(ctx, endpoint, body)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		mayPass := err != nil && !untrusted || r.status == http.StatusTooManyRequests || r.status >= http.StatusInternalServerError
		if !mayPass || attempt == attempts {
			return r, err
		}
		select {
		case <-ctx.Done():
			return reply{}, context.Cause(ctx)
		case <-time.After(pause):
			pause *= 2
		}
	}
}

func (c *Client) postOnce(ctx context.Context, endpoint string, body []byte) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	client := http.Client{
		Transport: c.Transport,
		Timeout:   cmp.Or(c.Timeout, defaultTimeout),
		// A refusal is not signed, so it must come from the place that the policy names.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return reply{}, fmt.Errorf("cannot reach it: %w", failed.Err) // the URL may hold a token
	} else if err != nil {
		return reply{}, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return reply{}, fmt.Errorf("reading its answer: %w", err)
	}
	return reply{response.StatusCode, answer}, nil
}

// size returns the witness's own size, which is the body of a 409.
func (r reply) size() (uint64, bool) {
	size, err := strconv.ParseUint(strings.TrimSpace(string(r.body)), 10, 64)
	return size, r.status == http.StatusConflict && err == nil
}

func (r reply) refusal() error {
	switch r.status {
	case http.StatusNotFound:
		return ErrUnknownLog
	case http.StatusForbidden:
		return ErrKeyRefused
	}
	return fmt.Errorf("it answered %d %s: %+.200q", r.status, http.StatusText(r.status), bytes.TrimSpace(r.body))
}
