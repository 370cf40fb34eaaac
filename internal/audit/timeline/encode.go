package timeline

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/verify"
)

// JSON returns what a row of this view is encoded from.
func (v View) JSON(r *Row) any {
	switch {
	case v == Sessions:
		return r.Session
	case v == Actions:
		return r.Operation
	case r.Operation != nil:
		return struct {
			Type string `json:"type"`
			*Operation
			Flags []Flag `json:"flags,omitempty"`
		}{r.Type, r.Operation, r.Flags}
	}
	// The fields that lie less deep hide the event's own type and approval, so
	// that "approval" is a word in every kind of row.
	type deeper struct{ *event.Event }
	row := struct {
		Type      string     `json:"type"`
		Sequence  uint64     `json:"sequence"`
		Time      *time.Time `json:"time"`
		SessionID string     `json:"session_id"`
		deeper
		*Decision
		Capabilities []string        `json:"capabilities,omitempty"`
		Finding      *verify.Finding `json:"finding,omitempty"`
		Note         string          `json:"note,omitempty"`
		Mark
		Flags []Flag `json:"flags,omitempty"`
	}{Type: r.Type, Sequence: r.Sequence, SessionID: r.SessionID, deeper: deeper{r.Event}, Finding: r.Finding, Note: r.Note, Mark: r.Mark, Flags: r.Flags}
	if !r.Time.IsZero() {
		row.Time = &r.Time
	}
	if r.Event != nil && r.Event.Approval != nil {
		row.Decision, row.Capabilities = new(decisionOf(r.Event.Approval)), r.Event.Approval.Capabilities
	}
	return row
}

var csvHeaders = map[View]string{
	Sessions: "session_id,started,ended,end_reason,approval,capabilities,actions,verified,claimed,sequence,proof,covered",
	Actions:  "operation_id,session_id,sequence,time,action,credential,destination,method,args,approval,state,status,error,duration_ms,command,body_ref,flags,proof,covered",
	Timeline: "type,operation_id,session_id,sequence,time,action,credential,destination,method,args,approval,state,status,error,duration_ms,description,flags,proof,covered",
}

// CSVHeader names the fields of [View.CSV].
func (v View) CSVHeader() []string { return strings.Split(csvHeaders[v], ",") }

// CSV returns the fields of a row of this view.
func (v View) CSV(r *Row) []string {
	sequence := strconv.FormatUint(r.Sequence, 10)
	if s := r.Session; v == Sessions {
		return []string{
			s.ID, stamp(s.Started), optional(s.Ended, stamp), s.EndReason, s.Approval, strings.Join(s.Capabilities, " "), strconv.Itoa(s.Actions),
			optional(s.Verified, compact), optional(s.Claimed, compact), sequence, string(r.Proof), optional(r.Covered, strconv.FormatBool),
		}
	}
	op := r.Operation
	if op == nil {
		op = &Operation{}
		if r.Event != nil {
			op.update(r.Event.Approval)
		}
	}
	fields := []string{
		r.Type, op.ID, r.SessionID, sequence, stamp(r.Time), op.Action, op.Credential, op.Destination, op.Method, string(op.Args),
		op.Approval, string(op.State), optional(op.Status, strconv.Itoa), op.Error, optional(op.DurationMS, compact),
	}
	if v == Actions {
		fields = append(fields[1:], op.Command, op.BodyRef)
	} else {
		fields = append(fields, strings.Join(r.Lines(), " | "))
	}
	return append(fields, r.FlagList(), string(r.Proof), optional(r.Covered, strconv.FormatBool))
}

// FlagList returns the flags with spaces between them.
func (r *Row) FlagList() (list string) {
	for _, flag := range r.Flags {
		list = join(" ", list, string(flag))
	}
	return list
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339Nano)
}

func optional[T any](value *T, format func(T) string) string {
	if value == nil {
		return ""
	}
	return format(*value)
}

func compact[T any](value T) string {
	encoded, _ := json.Marshal(value) // it was parsed from JSON
	return string(encoded)
}
