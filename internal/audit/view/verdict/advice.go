package verdict

import (
	"fmt"
	"slices"

	"github.com/spoor-audit/spoor/verify"
)

const (
	adviceDamage = "Keep a copy of the journal as it is. 'sp audit timeline' shows what can still be read, and " +
		"'sp audit restore' fetches the original from a mirror. To go on, 'sp recover --reason TEXT' starts a successor."
	adviceRollback = "Keep a copy of the home. 'sp audit restore' fetches the erased records from a mirror. If you restored a backup yourself, " +
		"run 'sp recover --reason TEXT', after which export works again."
	adviceForeign    = "Check that the path and the trust file are the ones you mean; if they are, the log was replaced. After 'sp recover', the successor has a trust file of its own."
	adviceCheckpoint = "Find out who can write to the store. Once the object is explained, 'sp audit acknowledge NAME' makes verify and export skip it."
	adviceBundle     = "Do not rely on this bundle. Ask its sender to run 'sp audit bundle' again."
)

// writeAdvice explains each cause that was found, and says what to do.
func (v *Facts) writeAdvice(p *page) {
	var causes []verify.Cause
	var steps []string
	p.WriteString("\n")
	for _, f := range v.Findings {
		if !slices.Contains(causes, f.Cause) {
			causes = append(causes, f.Cause)
			fmt.Fprintf(p, "%q means: %s\n", f.Cause, f.Cause.Meaning())
		}
		step := Advice(f)
		if v.Bundle {
			step = adviceBundle
		}
		if !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	for _, step := range steps {
		p.line("next", "%s", step)
	}
}

// Advice says what to do about a finding in a journal or a store.
func Advice(f verify.Finding) string {
	switch {
	case f.Cause == verify.RolledBack || f.Cause == verify.Forked:
		return adviceRollback
	case f.Cause == verify.BadCheckpoint:
		return adviceCheckpoint
	case f.Cause == verify.Foreign && f.Sequence == 1:
		return adviceForeign
	}
	return adviceDamage
}
