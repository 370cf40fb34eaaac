package action

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
	"github.com/spoor-audit/spoor/internal/broker/action/httpexec"
	"github.com/spoor-audit/spoor/internal/broker/action/redact"
	"github.com/spoor-audit/spoor/internal/host/file"
)

func (s *Set) runHTTP(ctx context.Context, plan *Plan) (answer, error) {
	call, entry := plan.call, plan.call.Entry
	spec := entry.HTTP
	limit := spec.MaxResponse
	if spec.Text {
		limit = entry.MaxResult + redact.Margin
	}
	client := httpexec.Client{Secrets: s.secrets, Tokens: s.tokens}
	response, err := client.Do(ctx, httpexec.Request{
		Method: entry.Method, URL: call.URL, Header: call.Header, Body: call.Body,
		Credential: plan.credential, Writes: !entry.ReadOnly,
		CA: spec.CA, PrivateNetwork: entry.PrivateNetwork, RedirectHosts: spec.RedirectHosts, MaxBytes: limit,
	})
	if response == nil {
		return answer{}, err
	}
	got := answer{status: &response.Status, echoed: response.Echoed || s.secrets.Contains(string(response.Body))}
	if response.Status >= http.StatusBadRequest {
		got.reason = ReasonHTTPStatus
	}
	switch {
	case err != nil:
	case spec.Text:
		got.body, got.truncated = s.secrets.Cut(string(response.Body), entry.MaxResult)
	case len(spec.Returns) == 0:
	case response.Cut:
		err = &endpoint.Failure{Category: endpoint.TooLarge, Detail: fmt.Sprintf("the response is larger than the action's limit of %d bytes", limit)}
	default:
		err = s.selectFields(&got, response.Body, entry)
	}
	return got, err
}

func (s *Set) selectFields(got *answer, body []byte, entry *catalog.Entry) error {
	body = bytes.TrimSpace(file.CleanText(body))
	if len(body) == 0 {
		return nil
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil || decoder.InputOffset() != int64(len(body)) {
		if got.reason != "" {
			return nil // an error page, often a gateway's: the status says it all
		}
		return &endpoint.Failure{Category: endpoint.Contract, Detail: "the response is not JSON"}
	}
	selected, ok := entry.HTTP.Returns.Select(document)
	if !ok && got.reason == "" {
		return &endpoint.Failure{Category: endpoint.Contract, Detail: "the response is not a JSON object or list"}
	}
	cleaned := redact.JSON(selected, func(text string) string {
		text, echoed := s.secrets.Clean(text)
		got.echoed = got.echoed || echoed
		return text
	})
	// Only now: a cut must never leave a part of a secret too short to know.
	got.body, got.truncated = fit(cleaned, entry.MaxResult)
	return nil
}
