package evidence

import (
	"fmt"
	"slices"

	"github.com/spoor-audit/spoor/verify"
)

const (
	adviceDamage = "Keep a copy of the journal as it is. 'sp audit timeline' shows what can still be read, and " +
		"'sp audit restore' fetches the original from a mirror. To go on, 'sp recover --reason TEXT' starts a successor."
	adviceRollback = "'sp audit restore' fetches the erased records from a mirror. If you restored a backup yourself, " +
		"run 'sp recover --reason TEXT', after which export works again."
	adviceForeign    = "Check that the path and the trust file are the ones you mean. After 'sp recover', the successor has a trust file of its own."
	adviceCheckpoint = "Find out who can write to the store. Once the object is explained, 'sp audit acknowledge NAME' makes verify skip it."
	adviceBundle     = "Do not rely on this bundle. Ask its sender to run 'sp audit bundle' again."
)

// writeAdvice explains each cause that was found, and says what to do.
func (v *Verdict) writeAdvice(p *page) {
	var causes []verify.Cause
	var steps []string
	p.WriteString("\n")
	for _, f := range v.Findings {
		if !slices.Contains(causes, f.Cause) {
			causes = append(causes, f.Cause)
			fmt.Fprintf(p, "%q means: %s\n", f.Cause, f.Cause.Meaning())
		}
		if step := v.advice(f); !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	for _, step := range steps {
		p.line("next", "%s", step)
	}
}

func (v *Verdict) advice(f verify.Finding) string {
	switch {
	case v.Source.Bundle:
		return adviceBundle
	case f.Cause == verify.RolledBack || f.Cause == verify.Forked:
		return adviceRollback
	case f.Cause == verify.BadCheckpoint:
		return adviceCheckpoint
	case f.Cause == verify.Foreign && f.Sequence == 1:
		return adviceForeign
	}
	return adviceDamage
}
