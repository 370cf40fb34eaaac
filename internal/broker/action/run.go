package action

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
	"github.com/spoor-audit/spoor/internal/broker/action/redact"
	"github.com/spoor-audit/spoor/internal/event"
)

// Reasons of an [Outcome] whose service answered in full, but with bad news.
const (
	ReasonHTTPStatus = "http-status"
	ReasonExitStatus = "exit-status"
)

// An Outcome is how a plan ended. It holds no secret.
type Outcome struct {
	// Result is for the journal. The agent may see all of it but Body.
	Result event.Result
	// Body is for the agent. It differs from Result.Body only if the call has
	// sensitive arguments.
	Body json.RawMessage
	// Reason is empty for a success. Otherwise it is Result.Error, or else
	// [ReasonHTTPStatus] or [ReasonExitStatus].
	Reason string
}

// An answer is what an executor brought back, filtered and redacted.
type answer struct {
	status    *int
	body      any
	truncated bool
	echoed    bool
	reason    string
}

// Run sends a plan's request, once. It ends within the action's time limit, or
// soon after ctx does.
func (s *Set) Run(ctx context.Context, plan *Plan) Outcome {
	ctx, cancel := context.WithTimeout(ctx, plan.call.Entry.Timeout)
	defer cancel()
	run := s.runHTTP
	if plan.call.Entry.SSH != nil {
		run = s.runSSH
	}
	started := time.Now()
	got, err := run(ctx, plan)
	outcome := Outcome{Body: encode(got.body), Reason: got.reason, Result: event.Result{
		State: event.StateCompleted, Status: got.status, DurationMS: time.Since(started).Milliseconds(),
		Truncated: got.truncated, SecretEchoed: got.echoed,
	}}
	outcome.Result.Body = encode(forJournal(got, plan.call.Sensitive))
	if err != nil {
		failure := &endpoint.Failure{Category: endpoint.Connection, Detail: "the request was interrupted", Sent: true}
		errors.As(err, &failure)
		detail, echoed := s.secrets.Clean(failure.Detail)
		outcome.Reason, outcome.Result.Error = string(failure.Category), string(failure.Category)
		outcome.Result.Detail = redact.Shorten(detail, maxDetail)
		outcome.Result.SecretEchoed = got.echoed || echoed
		outcome.Result.State = stateAfter(failure, got.status != nil)
	}
	return outcome
}

// forJournal returns a body without the sensitive arguments that it repeats.
func forJournal(got answer, sensitive []string) any {
	const mostSought = 256
	switch {
	case len(sensitive) == 0 || got.body == nil:
		return got.body
	case got.truncated || len(sensitive) > mostSought:
		// The cut may have left a part of one, which could not be found.
		return catalog.ByLength(size(got.body))
	}
	var known redact.Redactor
	known.AddWhole(sensitive...)
	return redact.JSON(got.body, known.Whole)
}

func stateAfter(failure *endpoint.Failure, answered bool) event.State {
	switch {
	case answered:
		return event.StateCompleted
	case failure.Sent:
		return event.StateIndeterminate
	}
	return event.StateFailed
}

func encode(value any) json.RawMessage {
	if value == nil {
		return nil
	}
	return catalog.Encode(value)
}
