package board

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/audit/monitor"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	style string
)

// tones colour a row by its exit code.
var tones = map[int]string{exit.OK: "good", exit.Failure: "bad", exit.NoVerdict: "unknown", exit.Short: "short"}

// WritePage writes one HTML file that needs nothing else. It has no script, and
// hostile text reaches it only through html/template.
func WritePage(w io.Writer, p *monitor.Pass) error {
	axis := newAxis(p)
	page, err := template.New("page").Funcs(template.FuncMap{
		"text":      safetext.Line,
		"tone":      func(r monitor.Row) string { return tones[r.ExitCode()] },
		"remarks":   func(r monitor.Row) []remark { return remarks(r, 4*shownFindings) },
		"strip":     axis.strip,
		"existedBy": existedBy,
		"ago":       func(t *time.Time) string { return ago(t, p.Started) },
		"lastRun":   lastRun,
		"toneOf": func(s monitor.State) string {
			for _, r := range p.Rows {
				if r.State == s {
					return tones[r.ExitCode()]
				}
			}
			return ""
		},
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	problem := ""
	if p.Err != nil {
		problem = hint.Explain(p.Err)
	}
	// A browser hashes the text after it has normalised its line ends.
	style := strings.ReplaceAll(style, "\r", "")
	sum := sha256.Sum256([]byte(style))
	return page.Execute(w, map[string]any{
		"Pass": p, "Tone": tones[p.ExitCode()], "Headline": headline(p), "Problem": problem, "Axis": axis, "Style": template.CSS(style),
		"Policy": fmt.Sprintf("default-src 'none'; style-src 'sha256-%s'; img-src data:; base-uri 'none'; form-action 'none'", base64.StdEncoding.EncodeToString(sum[:])),
	})
}

func headline(p *monitor.Pass) string {
	count := 0
	for _, r := range p.Rows {
		if r.ExitCode() == p.ExitCode() {
			count++
		}
	}
	share := fmt.Sprintf("%d of %d logs", count, len(p.Rows))
	switch p.ExitCode() {
	case exit.Failure:
		return "Evidence of damage, erasure, a rollback or a fork in " + share
	case exit.NoVerdict:
		if count == 0 {
			return "The check is incomplete"
		}
		return "No verdict on " + share
	case exit.Short:
		return "No damage was found, but look at " + share
	}
	return "Nothing was found against any log"
}

func ago(t *time.Time, now time.Time) string {
	if t == nil {
		return "never"
	}
	switch age := max(now.Sub(*t), 0); {
	case age < time.Hour:
		return fmt.Sprintf("%d min ago", age/time.Minute)
	case age < 48*time.Hour:
		return fmt.Sprintf("%d h ago", age/time.Hour)
	default:
		return fmt.Sprintf("%d days ago", age/(24*time.Hour))
	}
}
