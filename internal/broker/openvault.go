package broker

import (
	"encoding/json"
	"errors"

	"github.com/spoor-audit/spoor/internal/action"
	"github.com/spoor-audit/spoor/internal/secret"
	"github.com/spoor-audit/spoor/internal/wire"
)

// An openVault is what an unlocked broker holds. It never changes: a change of
// the vault replaces it. It has the credentials, and not the vault's key.
type openVault struct {
	actions    *action.Set
	secretKind secret.Kind
	tags       tagKey
}

func (v *openVault) tools() (tools []wire.Tool) {
	for _, tool := range v.actions.Tools() {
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
	if p.Capability.Writes {
		p.tag = v.tags.tag([]byte(p.Digest))
	}
	return p, nil
}

// same reports whether a yes to one plan is a yes to the other.
func (p *plan) same(other *plan) bool {
	return p.Digest == other.Digest && p.Capability.Fingerprint == other.Capability.Fingerprint
}
