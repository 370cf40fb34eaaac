package httpaction

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
	"github.com/spoor-audit/spoor/internal/host/file"
)

// ReasonStatus is the reason of an answer with a status of 400 or more.
const ReasonStatus = "http-status"

// Run implements [catalog.Request].
func (r Request) Run(ctx context.Context, secret credential.Credential) (catalog.Answer, error) {
	a := r.action
	r.Credential = secret
	response, err := a.client.Do(ctx, r)
	if response == nil {
		return catalog.Answer{}, err
	}
	answer := catalog.Answer{Status: &response.Status, Echoed: response.Echoed || a.client.secrets.Contains(string(response.Body))}
	if response.Status >= http.StatusBadRequest {
		answer.Reason = ReasonStatus
	}
	switch {
	case err != nil: // a part of a body is not passed on
	case a.text:
		answer.Body = catalog.Text(response.Body)
	case len(a.fields) == 0: // the agent gets the status alone
	case response.Cut:
		err = &endpoint.Failure{Category: endpoint.TooLarge, Detail: fmt.Sprintf("the response is larger than the action's limit of %d bytes", r.MaxBytes)}
	default:
		answer.Body, err = a.pickFields(response.Body)
		if answer.Reason != "" {
			err = nil // an error page, often a gateway's: the status says it all
		}
	}
	return answer, err
}

func (a *action) pickFields(body []byte) (any, error) {
	body = bytes.TrimSpace(file.CleanText(body))
	if len(body) == 0 {
		return nil, nil
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil || decoder.InputOffset() != int64(len(body)) {
		return nil, &endpoint.Failure{Category: endpoint.Contract, Detail: "the response is not JSON"}
	}
	picked, ok := a.fields.pick(document)
	if !ok {
		return nil, &endpoint.Failure{Category: endpoint.Contract, Detail: "the response is not a JSON object or list"}
	}
	return picked, nil
}
