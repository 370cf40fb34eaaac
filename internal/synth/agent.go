package synth

import (
	"slices"
	"time"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/wire"
)

// An agent is one session.
type agent struct {
	*story
	wait     func(time.Duration) bool
	session  string
	requests uint64
	// granted is nil until the session's card has been answered.
	granted []string
}

// agentRole plays one session after another.
func (s *story) agentRole(wait func(time.Duration) bool) {
	for wait(s.around(2*s.pace.thinking)) && !s.over() {
		if s.ending == "" {
			(&agent{story: s, wait: wait, session: s.id("ses_")}).run()
		}
	}
}

func (a *agent) run() {
	a.sessions++
	a.live++
	number := a.sessions
	a.do(step{verb: openSession, session: a.session}, 1)
	verified, claimed := a.client()
	a.say(&event.Event{Type: event.SessionStart, Verified: verified, Claimed: claimed})

	calls := 1 + int(a.around(time.Duration(a.pace.calls)))
	for ; calls > 0 && a.wait(a.around(a.pace.thinking)) && a.endReason() == ""; calls-- {
		a.call(number)
	}

	end := &event.Event{Type: event.SessionEnd, Reason: a.endReason()}
	switch {
	case end.Reason != "":
	case number == 3 || a.oneIn(200):
		a.say(&event.Event{Type: event.Violation, Reason: wire.ReasonRepeatedSequence, Detail: "request 1 came a second time"})
		end.Reason = wire.ReasonViolation
	case a.oneIn(25):
		end.Reason, end.Actor = wire.ReasonRevoked, a.owner("")
	default:
		end.Reason = pick(a.story, []string{wire.ReasonDisconnected, wire.ReasonDisconnected, wire.ReasonAgentExit})
	}
	a.say(end)
	a.do(step{verb: closeSession, session: a.session}, 1)
	a.live--
}

// endReason is why the broker ends the session, or empty if it may go on.
func (a *agent) endReason() string {
	if a.over() {
		return wire.ReasonBrokerStop
	}
	return a.ending
}

func (a *agent) say(e *event.Event) { a.record(a.session, e) }

// An operation is one call on its way through the broker.
type operation struct {
	*agent
	id      string
	action  *action
	request *event.Request // until an event has carried it
	body    func() string
}

func (a *agent) call(sessionNumber int) {
	a.requests++
	op := &operation{agent: a, id: a.id("op_"), action: a.pickAction()}
	op.request, op.body = op.action.request(a.story)
	op.request.Number = a.requests
	switch {
	case a.locked:
		op.deny(wire.ReasonLocked, "")
	case a.oneIn(a.rarely(40)):
		op.request.Destination, op.request.Command, op.request.Args = "", "", []byte(`{"service":"../admin"}`)
		op.deny(wire.ReasonInvalidArguments, "the arguments do not match the action's schema")
	case a.granted == nil && !op.askForSession(sessionNumber):
	case !slices.Contains(a.granted, op.action.capability()):
		op.deny(wire.ReasonNotApproved, "")
	case !op.action.perCall:
		op.execute(&event.Approval{Scope: event.ScopeSession, Decision: event.Approved})
	default:
		if approval := op.askForCall(); approval.Decision == event.Approved {
			op.execute(&event.Approval{Scope: event.ScopeCall, Decision: event.Approved})
		}
	}
}

// rarely returns the odds n, or shorter ones in a story too short to meet them.
func (s *story) rarely(n int) int { return min(n, max(8, s.target/16)) }

func (op *operation) say(e *event.Event) {
	e.Operation, e.Request, op.request = op.id, op.request, nil
	op.agent.say(e)
}

func (op *operation) deny(reason, detail string) {
	op.say(&event.Event{Type: event.Outcome, Result: &event.Result{State: event.StateDenied, Error: reason, Detail: detail}})
}

// ask raises a card and waits for the owner.
func (op *operation) ask(scope string, deny bool) *event.Approval {
	if op.request != nil {
		op.say(&event.Event{Type: event.Queued})
	}
	waited := op.around(5 * time.Second)
	op.wait(waited)
	approval := &event.Approval{Scope: scope, WaitedMS: waited.Milliseconds()}
	switch {
	case op.endReason() != "":
		approval.Decision = event.Withdrawn
	case deny:
		approval.Decision, approval.By = event.Denied, op.owner("")
	default:
		approval.Decision, approval.By = event.Approved, op.owner("passphrase")
	}
	return approval
}

// askForSession reports whether the card was answered.
func (op *operation) askForSession(sessionNumber int) bool {
	approval := op.ask(event.ScopeSession, sessionNumber > 2 && op.oneIn(40))
	op.granted = []string{}
	if approval.Decision == event.Approved {
		readOnly := op.oneIn(6)
		for _, action := range actions {
			if !readOnly || !action.perCall {
				op.granted = append(op.granted, action.capability())
			}
		}
		approval.Capabilities = op.granted
	}
	op.agent.say(&event.Event{Type: event.SessionApproval, Approval: approval})
	if approval.Decision == event.Withdrawn {
		op.deny(op.endReason(), "")
	}
	return approval.Decision != event.Withdrawn
}

func (op *operation) askForCall() *event.Approval {
	approval := op.ask(event.ScopeCall, op.oneIn(6))
	reason := op.endReason()
	op.say(&event.Event{Type: event.Decided, Approval: approval})
	switch approval.Decision {
	case event.Denied:
		op.deny(wire.ReasonNotApproved, "")
	case event.Withdrawn:
		op.deny(reason, "")
	}
	return approval
}

func (op *operation) execute(authority *event.Approval) {
	op.say(&event.Event{Type: event.Intent, Approval: authority})
	took := op.around(op.action.latency)
	result := &event.Result{State: event.StateCompleted}
	switch {
	case op.oneIn(op.rarely(400)):
		took += time.Second
		result.State, result.Error, result.Detail = event.StateIndeterminate, "timeout", "no answer after the request was sent"
	case op.oneIn(op.rarely(150)):
		result.State, result.Error, result.Detail = event.StateFailed, "connect", "connection refused"
	case op.action.method != "ssh" && op.oneIn(op.rarely(30)):
		failure := pick(op.story, httpFailures)
		result.Status, result.Body, result.SecretEchoed = &failure.status, []byte(failure.body), failure.echoes
	default:
		result.Status, result.Body = &op.action.status, []byte(op.body())
	}
	op.wait(took)
	result.DurationMS = took.Milliseconds()
	op.say(&event.Event{Type: event.Outcome, Result: result})
}
