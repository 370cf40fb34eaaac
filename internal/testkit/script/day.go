package script

import (
	"testing"
	"time"

	"github.com/spoor-audit/spoor/internal/event"
)

// A Day is a closed journal with something of everything, and the sequences
// that tests look at.
type Day struct {
	*Journal
	Intent, Outcome uint64 // of op_status
	QueuedIntent    uint64 // of op_deploy, which was queued first
	End             uint64 // of ses_alpha
}

// WriteDay writes three sessions:
//
//	ses_alpha  from 09:00; five operations, a replay attempt and an end
//	ses_beta   from 10:00; two operations, and the broker dies during the second
//	ses_gamma  from 08:00, after the clock went back; one operation and an end
func WriteDay(t testing.TB) *Day {
	d := &Day{Journal: New(t, 0)}
	d.Record(event.Event{Type: event.BrokerStart, Version: "1.0.0"})
	d.Record(event.Event{Type: event.VaultUnlock, Actor: Approver})

	alpha := d.Connect("ses_alpha", "/usr/bin/editor", "editor")
	alpha.Approve("status", "deploy")
	d.Intent = alpha.Intend("op_status", Request("status", "api.example.com"))
	d.Record(event.Event{Type: event.Change, Subject: "credential", Changes: []string{"rotated deploy-read"}, Actor: Approver})
	d.Outcome = alpha.Complete("op_status", `{"state":"healthy","id":9007199254740993}`)

	d.Pass(time.Minute)
	deploy := Request("deploy", "api.example.com")
	decision := &event.Approval{Scope: event.ScopeCall, Decision: event.Approved, WaitedMS: 12_000, By: Approver}
	alpha.Record(event.Event{Type: event.Queued, Operation: "op_deploy", Request: deploy})
	alpha.Record(event.Event{Type: event.Outcome, Operation: "op_denied", Request: Request("delete", "api.example.com"), Result: &event.Result{
		State: event.StateDenied, Error: "not-approved", Detail: "the approval does not cover it",
	}})
	alpha.Record(event.Event{Type: event.Decided, Operation: "op_deploy", Approval: decision})
	d.QueuedIntent = alpha.Record(event.Event{Type: event.Intent, Operation: "op_deploy", Approval: &event.Approval{Scope: event.ScopeCall, Decision: event.Approved}})
	alpha.Complete("op_deploy", `{}`)

	d.Pass(time.Minute)
	alpha.Intend("op_echo", Request("whoami", "echo.example.net"))
	alpha.Record(event.Event{Type: event.Outcome, Operation: "op_echo", Result: &event.Result{State: event.StateCompleted, Status: new(401), SecretEchoed: true}})
	alpha.Intend("op_failed", Request("status", "down.example.net"))
	alpha.Record(event.Event{Type: event.Outcome, Operation: "op_failed", Result: &event.Result{State: event.StateFailed, Error: "dns"}})
	alpha.Record(event.Event{Type: event.Violation, Reason: "repeated-sequence"})
	d.End = alpha.End("violation")

	d.Pass(time.Hour)
	beta := d.Connect("ses_beta", "/usr/bin/editor", "editor")
	beta.Approve("restart")
	beta.Record(event.Event{Type: event.Queued, Operation: "op_waiting", Request: deploy})
	d.Crash(func() { beta.Intend("op_restart", Request("restart", "api.example.com")) })

	d.Pass(time.Minute)
	d.Reopen()
	d.Record(event.Event{Type: event.BrokerStart, Version: "1.0.0", Reason: event.ReasonUnclean})
	d.Pass(-2 * time.Hour)
	gamma := d.Connect("ses_gamma", "/tmp/unknown", "editor")
	gamma.Approve("status")
	gamma.Call("op_early", Request("status", "api.example.com"))
	gamma.End("disconnected")
	d.Record(event.Event{Type: event.BrokerStop, Reason: "signal"})
	d.Close()
	return d
}
