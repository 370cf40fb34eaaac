// Package report writes a timeline as one HTML file that needs nothing else.
//
// Hostile text reaches the page in two ways only: through html/template, and as
// JSON that the script shows with textContent. The page's content security
// policy allows its own script and style, by hash, and no request at all.
package report

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

// listed is how many names a card of the summary has room for.
const listed = 6

// BodyBytes is how much of each response a report holds.
const BodyBytes = 2048

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	style string
	//go:embed model.js
	modelScript string
	//go:embed lanes.js
	lanesScript string
	//go:embed list.js
	listScript string
	//go:embed page.js
	pageScript string
)

// A Level is the kind of a verdict.
type Level string

// The levels.
const (
	Valid      Level = "valid"
	Incomplete Level = "incomplete" // no damage, but a check could not be made
	Broken     Level = "broken"
)

// A Heading is what stands above the rows.
type Heading struct {
	Origin string
	// Scope says which filters were applied, if any.
	Scope   string
	Written time.Time
	Level   Level
	// Verdict is the text that verify prints.
	Verdict string
	Summary *timeline.Summary
}

// Write writes the page.
func (r *Report) Write(w io.Writer, h Heading) error {
	page, err := template.New("page").Funcs(template.FuncMap{
		"text":  safetext.Line,
		"count": timeline.Count,
		"top":   func(t timeline.Tally) []timeline.Share { return t.Sorted()[:min(len(t), listed)] },
		"rest":  func(t timeline.Tally) int { return max(0, len(t)-listed) },
	}).Parse(pageTemplate)
	if err != nil {
		return err
	}
	data, err := r.data()
	if err != nil {
		return err
	}
	// A browser hashes the text after it has normalised its line ends.
	script := strings.ReplaceAll(`"use strict";`+modelScript+lanesScript+listScript+pageScript, "\r", "")
	style := strings.ReplaceAll(style, "\r", "")
	return page.Execute(w, map[string]any{
		"Heading": h,
		"Verdict": strings.Split(safetext.Lines(strings.TrimSpace(h.Verdict)), "\n"),
		"Policy":  fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; base-uri 'none'; form-action 'none'", hashSource(script), hashSource(style)),
		"Style":   template.CSS(style),
		"Script":  template.JS(script),
		"Data":    template.JS(data),
	})
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
