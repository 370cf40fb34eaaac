package timeline

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/event"
)

// A Fact is a labelled value. The label is ours, and the value is hostile.
type Fact struct{ Label, Value string }

// IsJSON reports whether the value is meant to be JSON.
func (f Fact) IsJSON() bool { return f.Label == "arguments" || f.Label == "response" }

// Facts describe something in full.
type Facts []Fact

func (f *Facts) add(label, value string) {
	if value != "" {
		*f = append(*f, Fact{label, value})
	}
}

// Facts returns all that the row knows besides its place and its mark.
func (r *Row) Facts() Facts {
	var f Facts
	switch {
	case r.Operation != nil:
		f.operation(r.Operation)
		f.add("records", joinNumbers(r.Operation.Records))
	case r.Event != nil:
		f.event(r.Event)
	case r.Finding != nil:
		f.add("finding", findingLine(r.Finding))
		f.add("seen", r.Finding.Detail)
		f.add("location", fmt.Sprintf("%s, byte %d", r.Finding.File, r.Finding.Offset))
	}
	f.add("note", r.Note)
	return f
}

func (f *Facts) operation(op *Operation) {
	f.add("operation", op.ID)
	f.add("action", op.Action)
	f.add("state", string(op.State))
	f.add("result", op.Result())
	f.add("detail", op.Detail)
	f.add("took", op.Took())
	if op.SecretEchoed {
		f.add("secret echoed", "the service sent a secret back, which was removed")
	}
	f.add("credential", op.Credential)
	f.add("method", op.Method)
	f.add("destination", op.Destination)
	f.add("command", op.Command)
	f.add("arguments", string(op.Args))
	f.add("claimed reason", quoted(op.ClaimedReason))
	f.add("repeats", op.Repeats)
	f.add("approval", op.describeDecision())
	f.add("response", op.Body)
}

func (f *Facts) event(e *event.Event) {
	f.add("subject", e.Subject)
	f.add("reason", e.Reason)
	f.add("detail", e.Detail)
	f.add("version", e.Version)
	f.add("by", actor(e.Actor))
	for p, who := e.Verified, "verified "; p != nil; p, who = p.Shim, "verified shim " {
		f.process(who, p)
	}
	if c := e.Claimed; c != nil {
		f.add("claimed name", quoted(c.Name))
		f.add("claimed version", quoted(c.Version))
		f.add("claimed reason", quoted(c.Reason))
		if len(c.Command) > 0 {
			f.add("claimed command", fmt.Sprintf("%q", c.Command))
		}
	}
	op := Operation{ID: e.Operation, Decision: Decision{Approval: noApproval}}
	op.apply(e, event.MaxBytes)
	f.operation(&op)
	if e.Result != nil && e.Result.Truncated {
		f.add("truncated", "the response was cut at the action's size limit")
	}
	if e.Approval != nil {
		f.add("actions", strings.Join(e.Approval.Capabilities, ", "))
	}
	for _, change := range e.Changes {
		f.add("change", change)
	}
	if p := e.Predecessor; p != nil {
		f.add("predecessor", fmt.Sprintf("%s, which ended at record %d", p.Origin, p.LastSequence))
		f.add("its first digest", p.FirstDigest)
		f.add("its folder", p.Folder)
		for _, finding := range p.Findings {
			f.add("its finding", finding)
		}
	}
}

func (f *Facts) process(who string, p *event.Process) {
	f.add(who+"executable", p.Executable)
	f.add(who+"kind", kindWarning(p))
	f.add(who+"sha256", p.SHA256)
	f.add(who+"version", p.Version)
	f.add(who+"package", p.Package)
	if p.Signing != nil {
		f.add(who+"signing", join(", ", signing(p.Signing), prefixed("cdhash ", p.Signing.CDHash)))
	}
	f.add(who+"user", join(", ", p.User, "uid "+strconv.Itoa(p.UID)))
	f.add(who+"pid", strconv.Itoa(p.PID))
	if !p.Started.IsZero() {
		f.add(who+"start", p.Started.UTC().Format(time.RFC3339))
	}
}
