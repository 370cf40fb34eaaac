package action

import (
	"bytes"
	"encoding/json"
	"strings"
	"unicode"

	"github.com/spoor-audit/spoor/internal/broker/action/budget"
	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/action/redact"
)

// cleaned is an answer's body as the agent may see it.
type cleaned struct {
	body              any
	truncated, echoed bool
}

// clean removes secrets from an answer of any kind, and only then cuts it to
// limit bytes: a cut must never leave a part of a secret too short to know.
func (s *Set) clean(answer catalog.Answer, limit int) (got cleaned) {
	switch body := answer.Body.(type) {
	case catalog.Text:
		got.echoed = s.secrets.Contains(string(body))
		got.body, got.truncated = s.secrets.Cut(string(body), limit)
	case catalog.Outputs:
		got = s.cleanOutputs(body, answer.Status, limit)
	case catalog.JSON:
		got = s.cleanJSON(body, limit)
	}
	return got
}

// workFor returns the memory that it may take to clean an answer.
func workFor(answer catalog.Answer) (work int) {
	switch body := answer.Body.(type) {
	case catalog.Text:
		work = len(body) * budget.SearchFactor
	case catalog.Outputs:
		for _, output := range body {
			work += len(output) * budget.SearchFactor
		}
	case catalog.JSON:
		work = len(body.Text) * budget.DecodeFactor
	}
	return work
}

func (s *Set) cleanJSON(document catalog.JSON, limit int) (got cleaned) {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(document.Text))
	decoder.UseNumber()
	_ = decoder.Decode(&value) // the kind has checked it
	shortened := false
	value = redact.JSON(value, func(text string) string {
		clean, echoed := s.secrets.Clean(text)
		got.echoed = got.echoed || echoed
		if len(text) < limit+redact.Margin {
			return clean
		}
		// It may end in a part of a secret, which removals could bring into view.
		clean, _ = s.secrets.Cut(text, limit)
		shortened = true
		return clean + "…"
	})
	got.body, got.truncated = fit(value, limit)
	got.truncated = got.truncated || shortened || document.Cut
	return got
}

func (s *Set) cleanOutputs(outputs catalog.Outputs, status *int, limit int) cleaned {
	body := map[string]any{}
	got := cleaned{body: body}
	interrupted := status == nil
	if !interrupted {
		body["exit_status"] = *status
	}
	for name, output := range outputs {
		text := string(output)
		got.echoed = got.echoed || s.secrets.Contains(text)
		if interrupted {
			// The last word may be the start of a secret.
			text = strings.TrimRightFunc(text, func(r rune) bool { return !unicode.IsSpace(r) })
		}
		text, cut := s.secrets.Cut(text, limit)
		body[name] = text
		body[name+"_truncated"] = cut || interrupted
		got.truncated = got.truncated || cut || interrupted
	}
	return got
}
