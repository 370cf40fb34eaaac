package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

// The levels of a verdict. Only the last is green.
const (
	broken     = "broken"
	incomplete = "incomplete" // no damage, but a check could not be made
	partial    = "partial"    // no damage, but a check was not asked for
	valid      = "valid"
)

// levels has the worst first.
var levels = []string{broken, incomplete, partial, valid}

// A banner is a verdict as the page shows it.
type banner struct {
	Origin, Level, Headline string
	Lines                   []string
}

func bannerOf(log *timeline.Log) (banner, error) {
	v := log.Verdict
	if !log.Verified() {
		return banner{log.Origin, incomplete, "It could not be read", []string{safetext.Line(hint.Explain(v.NoVerdict))}}, nil
	}
	var text strings.Builder
	if err := v.WriteText(&text); err != nil {
		return banner{}, err
	}
	b := banner{Origin: log.Origin}
	unread := view.Summary{Unopened: log.Unopened}
	switch err := cmp.Or(v.NoVerdict, log.Err, unread.Err()); {
	case !v.Valid():
		b.Level, b.Headline = broken, "The chain is broken: do not trust the rows marked unproven"
	case err != nil:
		b.Level, b.Headline = incomplete, "No damage was found, but the check is incomplete"
		fmt.Fprintln(&text, "incomplete:", safetext.Line(hint.Explain(err)))
	case doubt(v) != "":
		b.Level, b.Headline = partial, "The chain is valid, but "+doubt(v)
	default:
		b.Level, b.Headline = valid, "The chain is valid, is the right log, and agrees with its checkpoints"
	}
	b.Lines = strings.Split(safetext.Lines(strings.TrimSpace(text.String())), "\n")
	return b, nil
}

// doubt says what a valid verdict leaves open, or is empty.
func doubt(v *evidence.Verdict) string {
	switch {
	case !v.IdentityChecked && !v.RollbackChecked:
		return "it could be another log, or an older copy: neither was checked"
	case !v.IdentityChecked:
		return "it could be another log: its identity was not checked"
	case !v.RollbackChecked:
		return "it could be an older copy: rollback was not checked"
	case v.MayHide:
		return "it could be an older copy: the store may hide checkpoints"
	case v.Covered < v.Last && !v.Bundle:
		return "no checkpoint covers its last " + view.Count(int(v.Last-v.Covered), "record")
	}
	return ""
}

// sumUp sorts the banners, the worst first, and returns the one that stands for all.
func sumUp(banners []banner) banner {
	if len(banners) == 1 {
		return banners[0]
	}
	slices.SortStableFunc(banners, func(a, b banner) int { return slices.Index(levels, a.Level) - slices.Index(levels, b.Level) })
	counts := map[string]int{}
	for _, b := range banners {
		counts[b.Level]++
	}
	words := map[string]string{broken: "broken", incomplete: "with an incomplete check", partial: "valid but not fully checked", valid: "valid and fully checked"}
	var parts []string
	for _, level := range levels {
		if counts[level] > 0 {
			parts = append(parts, fmt.Sprint(counts[level], " ", words[level]))
		}
	}
	return banner{Level: banners[0].Level, Headline: view.Count(len(banners), "log") + ": " + strings.Join(parts, ", ")}
}

// In a table "proven" is the plain case. Beside "covered" it sounds like the
// stronger one, so the page has words of its own for the two.
const (
	checkpointed = "checkpointed"
	intactOnly   = "intact only"
)

var meanings = map[string]string{
	checkpointed:              "intact, and a checkpoint that was kept elsewhere covers it",
	intactOnly:                "the journal's own seals or head vouch for it, but no checkpoint was seen to cover it, so a rollback would not show",
	string(timeline.Adopted):  view.Meanings[string(timeline.Adopted)],
	string(timeline.Unproven): view.Meanings[string(timeline.Unproven)],
}

func markWord(m timeline.Mark) string {
	switch {
	case m.Proof != timeline.Proven:
		return string(m.Proof)
	case m.Covered != nil && *m.Covered:
		return checkpointed
	}
	return intactOnly
}
