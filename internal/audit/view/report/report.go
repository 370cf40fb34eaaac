// Package report writes a timeline as one HTML file that needs nothing else.
//
// Hostile text reaches the page in two ways only: through html/template, and as
// JSON that the script shows with textContent. The page's content security
// policy allows its own script and style, by hash, and no request at all.
package report

import (
	"cmp"
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

// listed is how many names a card of the summary has room for.
const listed = 6

// BodyBytes is how much of each response a report needs: what it shows, and a
// byte that tells whether there is more.
const BodyBytes = shownBodyBytes + 1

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

// Write writes the page.
func Write(ctx context.Context, w io.Writer, l *view.Listing) error {
	var r Report
	if err := l.Read(ctx, r.Add, nil); err != nil {
		return err
	}
	verdict := l.Logs[0].Verdict
	var text strings.Builder
	if err := verdict.WriteText(&text); err != nil {
		return err
	}
	level := "valid"
	if !verdict.Valid() {
		level = "broken"
	} else if err := cmp.Or(verdict.NoVerdict, l.Summary.Err()); err != nil {
		level = "incomplete" // no damage, but a check could not be made
		fmt.Fprintln(&text, "incomplete:", safetext.Line(hint.Explain(err)))
	}
	page, err := template.New("page").Funcs(template.FuncMap{
		"text":  safetext.Line,
		"count": view.Count,
		"top":   func(t view.Tally) []view.Share { return t.Sorted()[:min(len(t), listed)] },
		"rest":  func(t view.Tally) int { return max(0, len(t)-listed) },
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
		"Heading": map[string]any{"Origin": verdict.Origin, "Scope": l.Scope, "Written": time.Now(), "Level": level, "Summary": l.Summary},
		"Verdict": strings.Split(safetext.Lines(strings.TrimSpace(text.String())), "\n"),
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
