package verdict

import (
	"fmt"
	"strings"

	"github.com/spoor-audit/spoor/verify"
)

// Brief names a finding's cause and where it begins.
func Brief(f verify.Finding) string { return fmt.Sprintf("%s at sequence %d", f.Cause, f.Sequence) }

// BrokenAt is [Brief] for a line that has not said yet that the journal is broken.
func BrokenAt(f verify.Finding) string {
	return fmt.Sprintf("broken at sequence %d: %s", f.Sequence, f.Cause)
}

// ForRecord words a finding for the record in which a successor describes the old log.
func ForRecord(f verify.Finding) string {
	text := Brief(f)
	if f.Through > f.Sequence {
		text += fmt.Sprintf(" to %d", f.Through)
	}
	if f.File != "" {
		text += fmt.Sprintf(" (%s, byte %d)", f.File, f.Offset)
	}
	return text
}

// Describe puts a finding in one line, which may quote hostile text.
func Describe(f verify.Finding) string {
	text := fmt.Sprintf("%s at %s (%s)", f.Cause, describeRange(verify.Range{From: f.Sequence, Through: f.Through}), location(f))
	if f.Detail != "" {
		text += ": " + f.Detail
	}
	return text
}

func location(f verify.Finding) string {
	switch {
	case f.Cause == verify.BadStore || isSuccession(f) || strings.Contains(f.File, "/manifests/"):
		return "object " + f.File
	case f.Cause == verify.RolledBack || f.Cause == verify.Forked || f.Cause == verify.BadCheckpoint:
		return "checkpoint " + f.File
	}
	return fmt.Sprintf("%s, byte %d", f.File, f.Offset)
}

// isSuccession reports whether a finding rests on what a successor said.
func isSuccession(f verify.Finding) bool {
	return f.Cause != verify.BadStore && strings.Contains(f.File, "/identity/succession-")
}

const absentDetail = "there is no journal at "

// SayAbsent rewords the finding on a folder with no journal. It may have been
// deleted, but the path may as well be mistyped.
func SayAbsent(result *verify.Result, path string) {
	for i, f := range result.Findings {
		if f.Cause == verify.RolledBack {
			result.Findings[i].Detail = fmt.Sprintf("%s%s, and the store shows %d records", absentDetail, path, f.Through)
		}
	}
}

func describeRange(r verify.Range) string {
	if r.Through > r.From {
		return fmt.Sprintf("%d to %d", r.From, r.Through)
	}
	return fmt.Sprint(r.From)
}

// List words the first findings in a few lines each, and then the notes. The
// lines may quote hostile text.
func List(findings []verify.Finding, notes []string) (lines []string) {
	const maxShown = 10
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, f := range findings[:min(len(findings), maxShown)] {
		add("cause: %s", f.Cause)
		add("  sequences: %d to %d", f.Sequence, f.Through)
		if f.Offset > 0 {
			add("  location: %s, byte %d", f.File, f.Offset)
		} else if f.File != "" {
			add("  location: %s", f.File)
		}
		if f.Detail != "" {
			add("  detail: %s", f.Detail)
		}
	}
	if len(findings) > maxShown {
		add("and %d more findings, which --json lists", len(findings)-maxShown)
	}
	for _, note := range notes {
		add("note: %s", note)
	}
	return lines
}
