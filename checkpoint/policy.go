package checkpoint

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// A Policy says which witnesses must have cosigned a checkpoint. See [ParsePolicy].
type Policy struct {
	logs      []publicKey
	witnesses []Witness
	groups    []group // each after its members
	quorum    string
}

type group struct {
	name      string
	threshold int
	members   []string
}

const noQuorum = "none"

// Witnesses returns the policy's witnesses, in the order of the file.
func (p *Policy) Witnesses() []Witness { return slices.Clone(p.witnesses) }

// Cosignatures picks from signature lines each witness's first valid
// cosignature of c. It ignores all else, so the lines may come from anywhere.
func (p *Policy) Cosignatures(c Checkpoint, lines []byte) []Cosignature {
	var found []Cosignature
	for _, w := range p.witnesses {
		if cosignature, ok := w.Cosignature(c, lines); ok {
			found = append(found, cosignature)
		}
	}
	return found
}

// Check returns the valid cosignatures on a signed checkpoint, and an error
// that wraps [ErrNoQuorum] if they are too few. If the policy lists logs, one
// of their keys must have signed too. It is no substitute for [Trust.Open].
//
// A wrong signature by a key in the policy is [ErrBadSignature]. To pass over
// those, [Attach] only what [Policy.Cosignatures] returns.
func (p *Policy) Check(signed []byte) ([]Cosignature, error) {
	c, err := Parse(signed)
	if err != nil {
		return nil, err
	}
	var witnesses, logs []note.Verifier
	for _, w := range p.witnesses {
		witnesses = append(witnesses, w.key)
	}
	if _, err := openNote(signed, witnesses); err != nil && !errors.Is(err, ErrUnknownSigner) {
		return nil, err
	}
	found := p.Cosignatures(c, signed)
	for _, key := range p.logs {
		if key.Name() == c.Origin {
			logs = append(logs, key)
		}
	}
	if len(p.logs) > 0 {
		if _, err := openNote(signed, logs); errors.Is(err, ErrUnknownSigner) {
			return found, fmt.Errorf("%w: none of its log lines has the key that signed for %s", ErrNoQuorum, c.Origin)
		} else if err != nil {
			return nil, err
		}
	}
	return found, p.checkQuorum(found)
}

func (p *Policy) checkQuorum(found []Cosignature) error {
	met := map[string]bool{noQuorum: true}
	for _, cosignature := range found {
		met[cosignature.Witness] = true
	}
	for _, g := range p.groups {
		count := 0
		for _, member := range g.members {
			if met[member] {
				count++
			}
		}
		met[g.name] = count >= g.threshold
	}
	if met[p.quorum] {
		return nil
	}
	var missing []string
	for _, w := range p.witnesses {
		if !met[w.Name] {
			missing = append(missing, w.Name)
		}
	}
	return fmt.Errorf("%w: no cosignature from %s", ErrNoQuorum, strings.Join(missing, ", "))
}
