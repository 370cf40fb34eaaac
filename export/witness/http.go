package witness

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export/internal/post"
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

type reply struct{ post.Reply }

// post may send twice. A request whose answer was lost does no harm: the
// witness then reports the size that it moved to.
func (c *Client) post(ctx context.Context, endpoint string, body []byte) (reply, error) {
	r, err := post.Request{URL: endpoint, Body: body, Transport: c.Transport, Timeout: c.Timeout, Backoff: c.Backoff}.Send(ctx)
	return reply{r}, err
}

// size returns the witness's own size, which is the body of a 409.
func (r reply) size() (uint64, bool) {
	size, err := strconv.ParseUint(strings.TrimSpace(string(r.Body)), 10, 64)
	return size, r.Status == http.StatusConflict && err == nil
}

func (r reply) refusal() error {
	switch r.Status {
	case http.StatusNotFound:
		return ErrUnknownLog
	case http.StatusForbidden:
		return ErrKeyRefused
	}
	return r.Refusal()
}
