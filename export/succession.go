package export

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/verify"
)

const successionTitle = "spoor succession v1"

// A Succession says how far a log was proven when it was set aside. Its
// successor ships that, so that a rollback cannot be buried under a new origin.
type Succession struct {
	// Predecessor is the origin of the log that was set aside.
	Predecessor string
	// Size is its last proven size, which may be 0, and Root the root at that size.
	Size uint64
	Root chain.Digest
	// Cause is that of its first finding, if it had any.
	Cause verify.Cause
}

func (s Succession) text(successor string) string {
	text := fmt.Sprintf("%s\norigin %s\npredecessor %s\nsize %d\nroot %s\n", successionTitle, successor, s.Predecessor, s.Size, s.Root)
	if s.Cause != "" {
		text += "cause " + string(s.Cause) + "\n"
	}
	return text
}

func parseSuccession(text string) (s Succession, successor string, err error) {
	fields := noteFields(text)
	s = Succession{Predecessor: fields.first("predecessor"), Root: parseDigest(fields.first("root")), Cause: verify.Cause(fields.first("cause"))}
	successor = fields.first("origin")
	s.Size, err = strconv.ParseUint(fields.first("size"), 10, 62)
	err = errors.Join(err, chain.CheckOriginName(successor), chain.CheckOriginName(s.Predecessor))
	if err != nil || s.text(successor) != text {
		return Succession{}, "", errors.New("malformed succession")
	}
	return s, successor, nil
}

type storedSuccession struct {
	Succession
	successor, name string
}

// weigh compares the statement with the newest that the store has of the old
// log. It gives a finding, or else a note, which may be empty.
func (s storedSuccession) weigh(store Store, newest tree) (f verify.Finding, note string) {
	f = verify.Finding{Sequence: s.Size + 1, Through: newest.size, File: s.name}
	said := fmt.Sprintf("store %s: %s took over after %d proven records", store, s.successor, s.Size)
	if s.Cause != "" {
		said += fmt.Sprintf(" (%.40s)", s.Cause)
	}
	switch {
	case s.Size < newest.size:
		f.Cause = verify.RolledBack
		if s.Cause.Meaning() != "" {
			f.Cause = s.Cause
		}
		f.Detail = fmt.Sprintf("%s, and the store has %d", said, newest.size)
	case s.Size == newest.size && s.Size > 0 && s.Root != newest.root:
		f.Cause = verify.Forked
		f.Sequence = 1
		f.Detail = said + ", which are not those in the store's checkpoint of that size"
	case s.Cause == verify.RolledBack || s.Cause == verify.Forked:
		f.Cause = s.Cause // another store or a witness showed it
		f.Through = f.Sequence
		f.Detail = said
	case newest.size == 0: // the old log never came to this store
	case s.Size > newest.size:
		note = fmt.Sprintf("%s; those after %d were never exported, and nothing here shows that they extend the checkpoint", said, newest.size)
	case s.Cause != "":
		note = said
	}
	return f, note
}
