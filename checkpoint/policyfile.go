package checkpoint

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	formats "github.com/transparency-dev/formats/note"
)

const (
	// MaxPolicyBytes bounds a policy file.
	MaxPolicyBytes = 16 << 20

	// A note holds at most 100 signatures, the log's own included.
	maxWitnesses = 64
	maxGroups    = 256
)

// ParsePolicy reads a c2sp.org/tlog-policy file. A byte order mark, CRLF line
// ends and a missing last newline are accepted too.
func ParsePolicy(data []byte) (*Policy, error) {
	if len(data) > MaxPolicyBytes {
		return nil, fmt.Errorf("a policy file holds at most %d bytes", MaxPolicyBytes)
	}
	p := policyParser{defined: map[string]bool{}, used: map[string]bool{}, keys: map[string]bool{}}
	number := 0
	for line := range strings.Lines(trimMark(data)) {
		number++
		if err := p.line(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")); err != nil {
			return nil, fmt.Errorf("invalid policy: line %d: %w", number, err)
		}
	}
	if p.quorum == "" {
		return nil, errors.New("invalid policy: it needs a line 'quorum NAME', naming a witness or a group")
	}
	return &p.Policy, nil
}

type policyParser struct {
	Policy
	defined map[string]bool // names of witnesses and groups
	used    map[string]bool // those that are members of a group
	keys    map[string]bool
}

func (p *policyParser) line(line string) error {
	if strings.ContainsFunc(line, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f }) {
		return errors.New("it has a control character")
	}
	if strings.HasPrefix(strings.TrimLeft(line, " \t"), "#") {
		return nil
	}
	words := strings.FieldsFunc(line, func(r rune) bool { return r == ' ' || r == '\t' })
	if len(words) == 0 {
		return nil
	}
	switch args := words[1:]; words[0] {
	case "log":
		return p.addLog(args)
	case "witness":
		return p.addWitness(args)
	case "group":
		return p.addGroup(args)
	case "quorum":
		return p.setQuorum(args)
	}
	return errors.New("it must begin with log, witness, group, quorum or #")
}

func (p *policyParser) addLog(args []string) error {
	if len(args) < 1 || len(args) > 2 {
		return errors.New("expected 'log VKEY [URL]'")
	}
	// A shared policy may list logs with kinds of key that Spoor does not sign with.
	key, err := parseKey(args[0], formats.NewVerifier, "Ed25519, ECDSA or ML-DSA-44", typeEd25519, typeECDSA, typeCosignature, typeMLDSA)
	if err != nil {
		return err
	}
	p.logs = append(p.logs, key)
	return p.claimKey("log", key)
}

func (p *policyParser) addWitness(args []string) error {
	if len(args) < 2 || len(args) > 3 {
		return errors.New("expected 'witness NAME VKEY [URL]'")
	}
	if len(p.witnesses) == maxWitnesses {
		return fmt.Errorf("a policy has at most %d witnesses", maxWitnesses)
	}
	key, err := parseWitnessKey(args[1])
	if err != nil {
		return err
	}
	if err := p.claimKey("witness", key); err != nil {
		return err
	}
	p.witnesses = append(p.witnesses, Witness{Name: args[0], Key: args[1], URL: strings.Join(args[2:], ""), key: key})
	return p.define(args[0])
}

func (p *policyParser) addGroup(args []string) error {
	if len(args) < 3 {
		return errors.New("expected 'group NAME all|any|NUMBER MEMBER...'")
	}
	if len(p.groups) == maxGroups {
		return fmt.Errorf("a policy has at most %d groups", maxGroups)
	}
	g := group{name: args[0], members: slices.Clone(args[2:])}
	switch args[1] {
	case "all":
		g.threshold = len(g.members)
	case "any":
		g.threshold = 1
	default:
		k, err := strconv.ParseUint(args[1], 10, 16)
		if g.threshold = int(k); err != nil || k < 1 || g.threshold > len(g.members) {
			return fmt.Errorf("the threshold must be all, any, or a number from 1 to %d", len(g.members))
		}
	}
	for _, member := range g.members {
		if err := p.known(member); err != nil {
			return err
		}
		if p.used[member] {
			return fmt.Errorf("%+.80q is a member already, and may count only once", member)
		}
		p.used[member] = true
	}
	p.groups = append(p.groups, g)
	return p.define(g.name)
}

func (p *policyParser) setQuorum(args []string) error {
	if len(args) != 1 {
		return errors.New("expected 'quorum NAME'")
	}
	if p.quorum != "" {
		return errors.New("a policy has only one quorum line")
	}
	if p.quorum = args[0]; p.quorum == noQuorum {
		return nil
	}
	return p.known(p.quorum)
}

func (p *policyParser) known(name string) error {
	if !p.defined[name] {
		return fmt.Errorf("no earlier line defines a witness or group %+.80q", name)
	}
	return nil
}

func (p *policyParser) define(name string) error {
	if name == noQuorum || p.defined[name] {
		return fmt.Errorf("the name %+.80q is taken", name)
	}
	p.defined[name] = true
	return nil
}

// claimKey refuses a key that is listed again under another name or type,
// which would let one witness count as two.
func (p *policyParser) claimKey(role string, key publicKey) error {
	if p.keys[role+key.material] {
		return fmt.Errorf("an earlier %s has the same key", role)
	}
	p.keys[role+key.material] = true
	return nil
}
