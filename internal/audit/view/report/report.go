// Package report writes a timeline as one HTML file that needs nothing else.
//
// Hostile text reaches the page in two ways only: through html/template, and as
// JSON that the script shows with textContent. The page's content security
// policy allows its own script and style, by hash, and no request at all.
package report

import (
	"context"
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

// listed is how many names a card of the summary lists.
const listed = 12

// BodyBytes is how much of each response a report needs: what it shows, and a
// byte that tells whether there is more.
const BodyBytes = shownBodyBytes + 1

var (
	//go:embed page.html
	pageTemplate string
	//go:embed page.css
	style string
	//go:embed script
	scripts embed.FS
)

// scriptOrder names the parts of the page's one script.
var scriptOrder = []string{"model", "search", "filter", "address", "axis", "lanes", "pointer", "list", "details", "menus", "actions", "keys", "page"}

// Write writes the page.
func Write(ctx context.Context, w io.Writer, l *view.Listing) error {
	r := Report{toTheEnd: l.RunsToTheEnd()}
	numbers := map[string]int{}
	for _, log := range l.Logs {
		numbers[log.Origin] = r.addLog(log.Origin, log.Verdict)
	}
	if err := l.Read(ctx, func(row *timeline.Row) error { return r.add(numbers[row.Origin], row) }, nil); err != nil {
		return err
	}
	var banners []banner
	for i, log := range l.Logs {
		b, err := bannerOf(log)
		if err != nil {
			return err
		}
		r.logs[i].Level = b.Level
		banners = append(banners, b)
	}
	return r.writePage(w, l, banners)
}

func (r *Report) writePage(w io.Writer, l *view.Listing, banners []banner) error {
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
	script := `"use strict";`
	for _, name := range scriptOrder {
		part, err := scripts.ReadFile("script/" + name + ".js")
		if err != nil {
			return err
		}
		script += string(part)
	}
	// A browser hashes the text after it has normalised its line ends.
	script = strings.ReplaceAll(script, "\r", "")
	style := strings.ReplaceAll(style, "\r", "")
	all := sumUp(banners)
	return page.Execute(w, map[string]any{
		"Heading": map[string]any{
			"Origin": all.Origin, "Level": all.Level, "Headline": all.Headline, "Scope": l.Scope, "Written": time.Now(), "Summary": l.Summary,
		},
		"Several":    len(banners) > 1,
		"Verdicts":   banners,
		"Sessions":   len(r.lanes) - len(r.logs), // each log has one for its broker
		"Traits":     r.traits.Sorted(),
		"Highlights": r.highlights(l.Summary),
		"Policy":     fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; base-uri 'none'; form-action 'none'", hashSource(script), hashSource(style)),
		"Style":      template.CSS(style),
		"Script":     template.JS(script),
		"Data":       template.JS(data),
	})
}

func hashSource(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
