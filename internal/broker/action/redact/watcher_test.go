package redact

import (
	"encoding/base64"
	"io"
	"strings"
	"testing"
)

func TestWatcherFindsASecretWhereverItLies(t *testing.T) {
	const secret = "tok_7Qm2xVb9LrT4kWz8NcYd5HgE3sPa6JuF"
	var r Redactor
	r.Add(secret)
	watch := func(text string) bool {
		w := r.Watch()
		_, _ = io.WriteString(w, text) // it cannot fail
		return w.Found()
	}
	filler := strings.Repeat("-", 3*window)
	for _, border := range []int{20, window - Margin, window - Margin + Margin/4, window - Margin/4, window, 2*window - Margin, len(filler) - 20} {
		for at := border - 20; at <= border+20; at += 4 {
			for _, echo := range []string{secret, base64.StdEncoding.EncodeToString([]byte(secret)), `\u0036\u004a\u0075\u0046`} {
				if !watch(filler[:at] + " " + echo + " " + filler[at:]) {
					t.Errorf("%q at %d was missed", echo, at)
				}
			}
			// Cut at the right place, this word would be the secret's last four characters.
			if watch(filler[:at] + " 6JuFa b6JuF " + filler[at:]) {
				t.Errorf("a border near %d made an echo", at)
			}
		}
	}
}
