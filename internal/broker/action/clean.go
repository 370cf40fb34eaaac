package action

import (
	"strings"
	"unicode"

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
	case nil:
	case catalog.Text:
		got.echoed = s.secrets.Contains(string(body))
		got.body, got.truncated = s.secrets.Cut(string(body), limit)
	case catalog.Outputs:
		got = s.cleanOutputs(body, answer.Status, limit)
	default:
		redacted := redact.JSON(body, func(text string) string {
			text, echoed := s.secrets.Clean(text)
			got.echoed = got.echoed || echoed
			return text
		})
		got.body, got.truncated = fit(redacted, limit)
	}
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
