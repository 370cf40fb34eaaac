package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/ui/table"
	"github.com/spoor-audit/spoor/verify"
)

var titles = map[string]string{
	string(event.BrokerStart):       "broker start",
	string(event.BrokerStop):        "broker stop",
	string(event.VaultUnlock):       "vault unlock",
	string(event.VaultLock):         "vault lock",
	string(event.SecretRefused):     "wrong secret",
	string(event.ConnectionRefused): "refused",
	string(event.SessionStart):      "connected",
	string(event.SessionApproval):   "approval",
	string(event.SessionEnd):        "ended",
	TypeDamage:                      "DAMAGE",
	TypeGap:                         "GAP",
	TypeUnreadable:                  "UNREADABLE",
	TypeAdoption:                    "unclean stop",
	TypeClockStep:                   "clock step",
	TypeNoEnd:                       "no end",
}

// Title names the row in a word or two: an operation by its state.
func (r *Row) Title() string {
	if r.Operation != nil {
		return table.Clip(string(r.Operation.State), 24)
	}
	return cmp.Or(titles[r.Type], table.Clip(r.Type, 24))
}

// Lines describes the row. There is always a first line; any others are remarks.
func (r *Row) Lines() []string {
	lines := []string{r.Note}
	switch {
	case r.Operation != nil:
		lines = operationLines(r.Operation)
	case r.Event != nil:
		lines = eventLines(r.Event)
	case r.Finding != nil:
		lines = []string{findingLine(r.Finding)}
	}
	if slices.Contains(r.Flags, FlagNewExecutable) {
		lines = append(lines, "this executable is seen for the first time")
	}
	if lines = slices.DeleteFunc(lines, func(line string) bool { return line == "" }); len(lines) == 0 {
		return []string{""}
	}
	return lines
}

func operationLines(op *Operation) []string {
	args := ""
	if len(op.Args) > len(noArgs) && op.Command == "" {
		args = short(string(op.Args))
	}
	lines := []string{join(" · ",
		join(" → ", cmp.Or(short(op.Action), "(request unknown)"), join(" in ", op.Result(), op.Took())),
		join(" ", short(op.Target()), short(op.Command)), prefixed("credential ", op.Credential), args)}
	if op.Scope == event.ScopeCall {
		lines = append(lines, op.describeDecision())
	}
	if op.SecretEchoed {
		lines = append(lines, "the service echoed a secret, which was removed")
	}
	return append(lines, op.Detail, prefixed("repeats ", op.Repeats), prefixed("claimed reason: ", quoted(short(op.ClaimedReason))))
}

func eventLines(e *event.Event) []string {
	first := join(": ", join(" ", e.Subject, prefixed("version ", e.Version), e.Reason, by(e.Actor)), e.Detail)
	if e.Type == event.SecretRefused {
		first = join(" ", actor(e.Actor), prefixed("tried: ", e.Detail))
	}
	lines := []string{first, prefixed("verified: ", process(e.Verified)), prefixed("claimed, not verified: ", claims(e.Claimed))}
	if e.Approval != nil {
		lines = append(lines, decisionOf(e.Approval).describeDecision(), prefixed("actions: ", strings.Join(e.Approval.Capabilities, ", ")))
	}
	const mostChanges = 20
	lines = append(lines, e.Changes[:min(len(e.Changes), mostChanges)]...)
	if len(e.Changes) > mostChanges {
		lines = append(lines, fmt.Sprintf("and %d more, which 'show' prints", len(e.Changes)-mostChanges))
	}
	if p := e.Predecessor; p != nil {
		lines = append(lines, fmt.Sprintf("succeeds %s, which ended at record %d", p.Origin, p.LastSequence),
			prefixed("its findings: ", strings.Join(p.Findings, "; ")))
	}
	return lines
}

func decisionOf(a *event.Approval) (d Decision) {
	d.update(a)
	return d
}

func findingLine(f *verify.Finding) string {
	return fmt.Sprintf("%s: %s. %s", recordRange(f.Sequence, f.Through), f.Cause, f.Cause.Meaning())
}

func describeAdoption(a chain.Adoption, sequence uint64) string {
	text := "the broker did not stop cleanly"
	if a.HeadSize+1 < sequence {
		text += fmt.Sprintf("; the next writer adopted %s, for which nothing vouches", recordRange(a.HeadSize+1, sequence-1))
	}
	if a.RestBytes > 0 {
		text += fmt.Sprintf("; %d unfinished bytes were set aside", a.RestBytes)
	}
	return text
}
