package broker

import (
	"crypto/rand"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/broker/action"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
)

// A card is a pending question. Its id is random, so an answer meant for one
// card cannot land on a later one.
type card struct {
	wire.Card
	// offered has each grant of a session card as it was when shown.
	offered map[string]action.Capability
}

// An answer is what a person said to a card.
type answer struct {
	decision string // event.Approved or event.Denied
	only     []string
	by       *event.Actor
}

// answer decides the session's card with this id. If there is none, it returns nothing.
func (s *session) answer(id string, a answer) (*wire.Card, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.expire()
	if s.card != nil && s.card.ID == id {
		return s.answerSessionCard(a)
	}
	for _, op := range s.queue {
		if op.card != nil && op.card.ID == id {
			return s.answerCallCard(op, a)
		}
	}
	return nil, nil
}

// The methods below need the session's mu.

func (s *session) newCard(scope string, op *operation) *card {
	request := op.request
	c := &card{Card: wire.Card{
		ID: "card_" + strings.ToLower(rand.Text()[:8]), Scope: scope, SessionID: s.id,
		Verified: &s.agent.Verified, Claimed: s.claimed, Request: &request,
		Raised: time.Now(), Expires: time.Now().Add(s.broker.times.Card),
	}}
	op.expires = c.Expires
	s.wake()
	// Not under mu: the log may be a pipe that nobody reads.
	go s.broker.announce(c.ID, filepath.Base(c.Verified.Executable), op.plan.Capability.Name)
	return c
}

func (b *Broker) announce(id, agent, capability string) {
	b.notifier.Card(agent, capability)
	b.log.Printf("%s: %q asks for %s; decide in 'sp console'", id, agent, capability)
}

func (s *session) raiseSessionCard(op *operation, open *openVault) {
	s.card = s.newCard(event.ScopeSession, op)
	s.card.offered = map[string]action.Capability{}
	for _, c := range open.actions.Capabilities() {
		s.card.offered[c.Name] = open.withSerial(c)
		s.card.Grants = append(s.card.Grants, wire.Grant{
			Capability: c.Name, Credential: c.Credential, Destination: c.Destination, Method: c.Method, Command: c.Command, PerCall: c.PerCall,
		})
	}
	s.card.IdleSeconds = int64(s.broker.times.SessionIdle / time.Second)
}

// cards returns the pending cards as they are shown.
func (s *session) cards() (cards []wire.Card) {
	if s.card != nil {
		cards = append(cards, s.sessionCardView())
	}
	for _, op := range s.queue {
		if op.card != nil {
			cards = append(cards, op.card.view(!op.attended))
		}
	}
	return cards
}

func (s *session) sessionCardView() wire.Card {
	return s.card.view(s.count(func(op *operation) bool { return op.attended }) == 0)
}

func (c *card) view(queued bool) wire.Card {
	view := c.Card
	view.Raised, view.Expires = c.Raised.UTC(), c.Expires.UTC()
	view.Queued = queued
	return view
}

func (c *card) decided(decision string, by *event.Actor) *event.Approval {
	return &event.Approval{Scope: c.Scope, Decision: decision, WaitedMS: time.Since(c.Raised).Milliseconds(), By: by}
}

func (s *session) answerSessionCard(a answer) (*wire.Card, error) {
	view := s.sessionCardView()
	var covered map[string]action.Capability
	if a.decision == event.Approved {
		var err error
		if view.Grants, err = narrow(view.Grants, a.only); err != nil {
			return nil, err
		}
		covered = make(map[string]action.Capability, len(view.Grants))
		for _, grant := range view.Grants {
			covered[grant.Capability] = s.card.offered[grant.Capability]
		}
	}
	s.decision = a.decision
	s.lastUse = time.Now()
	s.decideSession(a.decision, covered, a.by)
	return &view, nil
}

// narrow keeps the grants that only names. A name covers those that continue
// it after a colon, so ssh_exec:HOST is every command of that host.
func narrow(grants []wire.Grant, only []string) ([]wire.Grant, error) {
	if only == nil {
		return grants, nil
	}
	var kept []wire.Grant
	var offered []string
	used := map[string]bool{}
	for _, grant := range grants {
		offered = append(offered, grant.Capability)
		keep := false
		for _, name := range only {
			if grant.Capability == name || strings.HasPrefix(grant.Capability, name+":") {
				keep = true
				used[name] = true
			}
		}
		if keep {
			kept = append(kept, grant)
		}
	}
	next := "choose among: " + strings.Join(offered, ", ")
	if i := slices.IndexFunc(only, func(name string) bool { return !used[name] }); i >= 0 {
		return nil, &wire.Error{Reason: wire.ReasonUnknownAction, Message: fmt.Sprintf("%q is not on this card, so nothing was approved", only[i]), Next: next}
	}
	if len(kept) == 0 {
		return nil, &wire.Error{Reason: wire.ReasonUnknownAction, Message: "an approval must cover at least one action", Next: next}
	}
	return kept, nil
}

// decideSession ends the session card. Unless that is a yes, the operations
// that waited behind it end too.
func (s *session) decideSession(decision string, covered map[string]action.Capability, by *event.Actor) {
	approval := s.card.decided(decision, by)
	approval.Capabilities = slices.Sorted(maps.Keys(covered))
	s.card = nil
	s.covered = covered
	s.note(&event.Event{Type: event.SessionApproval, Approval: approval})
	s.wake()

	var reason, message string
	switch decision {
	case event.Approved:
		return
	case event.Denied:
		reason, message = wire.ReasonNotApproved, "a person denied this session"
	case event.Expired:
		reason, message = wire.ReasonExpired, expiredMessage
	case event.Withdrawn:
		reason, message = s.ended.Reason, s.ended.Message
	}
	for _, op := range s.queue {
		if op.denial == nil {
			op.approval = approval
			s.deny(op, reason, message)
		}
	}
}

const expiredMessage = "the call was not approved and made in time; make it again to ask anew"

func (s *session) answerCallCard(op *operation, a answer) (*wire.Card, error) {
	if a.only != nil {
		return nil, &wire.Error{Reason: wire.ReasonFailed, Message: "this card is for one call, and cannot be narrowed", Next: "leave out --only"}
	}
	view := op.card.view(!op.attended)
	s.lastUse = time.Now()
	s.decideCall(op, a.decision, a.by)
	if a.decision != event.Approved {
		s.deny(op, wire.ReasonNotApproved, "a person denied this call")
	}
	return &view, nil
}

func (s *session) decideCall(op *operation, decision string, by *event.Actor) {
	op.approval = op.card.decided(decision, by)
	op.card = nil
	s.note(&event.Event{Type: event.Decided, Operation: op.id, Approval: op.approval})
	s.wake()
}
