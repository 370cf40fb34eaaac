package broker

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spoor-audit/spoor/internal/broker/action"
	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/secret"
)

// An openVault is what an unlocked broker holds. It never changes: a change of
// the vault replaces it. It has the credentials, and not the vault's key.
type openVault struct {
	actions    *action.Set
	secretKind secret.Kind
	tags       tagKey
	// tenures tells apart credentials that have had one id. A rotation keeps
	// the tenure, and a removal ends it.
	tenures map[string]string
}

// compile goes on from the open vault, if there is one, so that approvals last
// and a secret that was rotated out is still removed from what services say.
func (b *Broker) compile(contents vault.Contents, kind secret.Kind) (*openVault, error) {
	current := cmp.Or(b.open.Load(), &openVault{})
	actions, err := current.actions.Update(contents.Catalog, contents.Credentials)
	if err != nil {
		return nil, hint.With(fmt.Errorf("the catalog is not valid: %w", err), "replace it with 'sp catalog apply'")
	}
	next := &openVault{actions: actions, secretKind: kind, tags: current.tags, tenures: map[string]string{}}
	for id := range contents.Credentials {
		next.tenures[id] = cmp.Or(current.tenures[id], rand.Text())
	}
	return next, nil
}

// pinned makes a capability's fingerprint cover which credential it uses.
func (v *openVault) pinned(c action.Capability) action.Capability {
	c.Fingerprint += v.tenures[c.Credential]
	return c
}

func (v *openVault) tools() (tools []wire.Tool) {
	for _, tool := range v.actions.Catalog().Tools() {
		tools = append(tools, wire.Tool(tool))
	}
	return tools
}

// A plan is an exact request, with what is needed to plan it again.
type plan struct {
	*action.Plan
	vault *openVault
	tool  string
	args  json.RawMessage
	tag   tag // of a write
}

func (v *openVault) prepare(tool string, args json.RawMessage) (*plan, *action.Refusal) {
	prepared, err := v.actions.Prepare(tool, args)
	if err != nil {
		refusal := &action.Refusal{Reason: wire.ReasonInvalidArguments}
		errors.As(err, &refusal)
		return nil, refusal
	}
	p := &plan{Plan: prepared, vault: v, tool: tool, args: args}
	if p.Capability = v.pinned(p.Capability); p.Capability.Writes {
		p.tag = v.tags.tag([]byte(p.Digest))
	}
	return p, nil
}

// same reports whether a yes to one plan is a yes to the other.
func (p *plan) same(other *plan) bool {
	return p.Digest == other.Digest && p.Capability.Fingerprint == other.Capability.Fingerprint
}
