package httpaction

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/spoor-audit/spoor/internal/broker/action/budget"
	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
)

// ReasonStatus is the reason of an answer with a status of 400 or more.
const ReasonStatus = "http-status"

// Run implements [catalog.Request].
func (r Request) Run(ctx context.Context, secret credential.Credential) (catalog.Answer, error) {
	a := r.action
	r.Credential = secret
	var body any
	var unfit error
	response, err := a.client.Do(ctx, r, func(content io.Reader) { body, unfit = a.keep(ctx, content) })
	if response == nil {
		return catalog.Answer{}, err
	}
	answer := catalog.Answer{Status: &response.Status, Echoed: response.Echoed}
	if response.Status >= http.StatusBadRequest {
		answer.Reason = ReasonStatus
	}
	switch {
	case err != nil: // a part of a body is not passed on
	case response.Cut && len(a.fields) > 0:
		err = &endpoint.Failure{Category: endpoint.TooLarge, Detail: fmt.Sprintf("the response is larger than the action's limit of %d bytes", r.MaxBytes)}
	case unfit == nil:
		answer.Body = body
	case errors.Is(unfit, ctx.Err()):
		err = endpoint.Fail(ctx, endpoint.Timeout, true, "the wait for memory ended")
	case answer.Reason == "": // else an error page, often a gateway's: the status says it all
		err = &endpoint.Failure{Category: endpoint.Contract, Detail: unfit.Error()}
	}
	return answer, err
}

// keep returns what the action gives back of a body. With neither text nor
// fields, the agent gets the status alone.
func (a *action) keep(ctx context.Context, content io.Reader) (any, error) {
	if a.text {
		text, err := io.ReadAll(content)
		return catalog.Text(text), err
	}
	if len(a.fields) == 0 {
		return nil, nil
	}
	var release func()
	picked, err := a.fields.pick(content, a.MaxText(), func() (err error) {
		release, err = budget.Hold(ctx, a.base.MaxBytes)
		return err
	})
	if release != nil {
		release()
	}
	if len(picked.Text) == 0 {
		return nil, err
	}
	return picked, nil
}
