package broker

import (
	"strings"

	"github.com/spoor-audit/spoor/internal/event"
)

// cleanClaims returns what a client says about itself, fit to be kept.
func (b *Broker) cleanClaims(claimed event.Claims, command []string) *event.Claims {
	clean := &event.Claims{
		Name:    b.cleanText(claimed.Name, maxNameBytes),
		Version: b.cleanText(claimed.Version, maxNameBytes),
		Reason:  b.cleanText(claimed.Reason, maxReasonBytes),
	}
	for _, arg := range command {
		clean.Command = append(clean.Command, b.cleanText(arg, maxReasonBytes))
	}
	return clean
}

// cleanText removes the secrets that the broker knows, and then cuts the text:
// cutting first could leave half a secret.
func (b *Broker) cleanText(text string, limit int) string {
	if open := b.open.Load(); open != nil && text != "" {
		text = open.actions.Redact(text)
	}
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}
