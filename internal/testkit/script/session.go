package script

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// Approver is the person behind each decision.
var Approver = &event.Actor{UID: 1000, User: "dev", PID: 77, Executable: "/usr/bin/sp", Secret: "passphrase"}

// A Session writes one session's events.
type Session struct {
	journal *Journal
	session *event.Session
}

// Connect starts a session of an executable that claims a name.
func (j *Journal) Connect(id, executable, name string) *Session {
	return j.ConnectIn("", id, executable, name)
}

// ConnectIn is [Journal.Connect] for an agent with a working directory.
func (j *Journal) ConnectIn(directory, id, executable, name string) *Session {
	session, err := j.Recorder.OpenSession(id)
	must.OK(j.t, err)
	s := &Session{j, session}
	s.Record(event.Event{Type: event.SessionStart, Claimed: &event.Claims{Name: name}, Verified: &event.Process{
		PID: 4242, UID: 1000, Executable: executable, Directory: directory, SHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(executable))),
		Shim: &event.Process{PID: 4243, UID: 1000, Executable: "/usr/bin/sp"},
	}})
	return s
}

// Record writes an event, and returns its sequence.
func (s *Session) Record(e event.Event) uint64 {
	sequence, err := s.session.Record(&e)
	must.OK(s.journal.t, err)
	return sequence
}

// Approve grants actions after a wait of 4.2 seconds.
func (s *Session) Approve(actions ...string) {
	s.journal.Pass(4200 * time.Millisecond)
	s.Record(event.Event{Type: event.SessionApproval, Approval: &event.Approval{
		Scope: event.ScopeSession, Decision: event.Approved, Capabilities: actions, WaitedMS: 4200, By: Approver,
	}})
}

// Request returns a GET of https://HOST/v1/ACTION with the credential HOST-token.
func Request(action, host string) *event.Request {
	return &event.Request{
		Action: action, Credential: host + "-token", Method: "GET", Destination: "https://" + host + "/v1/" + action,
		Args: json.RawMessage(`{"id":9007199254740993}`),
	}
}

// Intend writes an intent under the session's approval.
func (s *Session) Intend(id string, request *event.Request) uint64 {
	return s.Record(event.Event{
		Type: event.Intent, Operation: id, Request: request, Approval: &event.Approval{Scope: event.ScopeSession, Decision: event.Approved},
	})
}

// Complete writes an outcome with the status 200.
func (s *Session) Complete(id, body string) uint64 {
	return s.Record(event.Event{Type: event.Outcome, Operation: id, Result: &event.Result{
		State: event.StateCompleted, Status: new(200), DurationMS: 25, Body: json.RawMessage(body),
	}})
}

// Call writes a whole operation that succeeds, and returns the intent's sequence.
func (s *Session) Call(id string, request *event.Request) uint64 {
	defer s.Complete(id, `{"state":"healthy"}`)
	return s.Intend(id, request)
}

// End writes the end, and closes the session's key.
func (s *Session) End(reason string) uint64 {
	defer func() { must.OK(s.journal.t, s.session.Close()) }()
	return s.Record(event.Event{Type: event.SessionEnd, Reason: reason})
}

// Hostile writes a session with text in every place that an agent or a service
// controls, and in those that only a forger does.
func (j *Journal) Hostile(text string) (outcome uint64) {
	value, err := json.Marshal(map[string]string{text: text})
	must.OK(j.t, err)
	actor := &event.Actor{User: text, Executable: text, Secret: text}
	s := j.Connect("ses_"+text[:min(len(text), 200)], text, text)
	s.Record(event.Event{Type: event.SessionApproval, Approval: &event.Approval{Scope: text, Decision: event.Approved, Capabilities: []string{text}, By: actor}})
	s.Intend(text, &event.Request{
		Action: text, Credential: text, Destination: text, Method: text, Command: text, Args: value, ClaimedReason: text, Repeats: text,
	})
	outcome = s.Record(event.Event{Type: event.Outcome, Operation: text, Result: &event.Result{
		State: event.State(text), Error: text, Detail: text, Body: value, SecretEchoed: true,
	}})
	s.Record(event.Event{Type: event.Violation, Reason: text, Detail: text})
	j.Record(event.Event{Type: event.Change, Subject: text, Changes: []string{text}, Actor: actor})
	j.Record(event.Event{Type: event.Type(text), Version: text})
	s.End(text)
	return outcome
}
