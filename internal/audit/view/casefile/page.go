package casefile

import (
	"bytes"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"html/template"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

// maxCheckpointsShown keeps a year of hourly exports off the printer. JSON has them all.
const maxCheckpointsShown = 10

var (
	//go:embed page.html
	pageText string
	//go:embed page.css
	style string
)

// HTML returns the report as one page, which has no script and fetches nothing.
func (r *Report) HTML() ([]byte, error) {
	page, err := template.New("page").Funcs(template.FuncMap{
		"line": safetext.Line, "lines": safetext.Lines,
		"time": func(t time.Time) string { return t.Format(time.RFC3339) },
	}).Parse(pageText)
	if err != nil {
		return nil, err
	}
	var printed strings.Builder
	var problem string
	if r.facts.NoVerdict != nil {
		problem = hint.Explain(r.facts.NoVerdict)
	}
	// Without a verdict, "chain: valid" would be read as one.
	if r.Result != "no-verdict" {
		if err := r.facts.WriteText(&printed); err != nil {
			return nil, err
		}
	}
	shown := min(len(r.Checkpoints), maxCheckpointsShown)
	styleHash := sha256.Sum256([]byte(style))
	var out bytes.Buffer
	err = page.Execute(&out, map[string]any{
		"R": r, "V": r.facts, "Printed": printed.String(), "Problem": problem, "Unchecked": r.unchecked(),
		"Checkpoints": r.Checkpoints[:shown], "MoreCheckpoints": len(r.Checkpoints) - shown,
		"Style":  template.CSS(style),
		"Policy": "default-src 'none'; style-src 'sha256-" + base64.StdEncoding.EncodeToString(styleHash[:]) + "'",
	})
	return out.Bytes(), err
}

// unchecked names the checks without which "valid" means much less.
func (r *Report) unchecked() string {
	var names []string
	for _, c := range r.Checks {
		if !c.Made && (c.Name == verdict.CheckIdentity || c.Name == verdict.CheckRollback) {
			names = append(names, c.Name)
		}
	}
	return strings.Join(names, " and ")
}
