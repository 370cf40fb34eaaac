package timeline

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"
)

// monday is the day after the clocks went forward in Berlin.
func monday(t testing.TB) time.Time {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	return time.Date(2026, 3, 30, 12, 0, 0, 0, berlin)
}

func TestParseSpan(t *testing.T) {
	for _, c := range []struct {
		text, start string
		length      time.Duration
	}{
		{"now", "2026-03-30T10:00:00Z", 1},
		{"2h", "2026-03-30T08:00:00Z", 1},
		{"-1h30m", "2026-03-30T08:30:00Z", 1},
		{"1.5 Hours ago", "2026-03-30T08:30:00Z", 1},
		{" 3 days  ago ", "2026-03-27T10:00:00Z", 1},
		{"1w", "2026-03-23T10:00:00Z", 1},
		{"today", "2026-03-29T22:00:00Z", day},
		{"Yesterday", "2026-03-28T23:00:00Z", 23 * time.Hour},
		{"yesterday at 14:30", "2026-03-29T12:30:00Z", time.Second},
		{"tuesday", "2026-03-23T23:00:00Z", day},
		{"sat 3pm", "2026-03-28T14:00:00Z", time.Second},
		{"monday", "2026-03-29T22:00:00Z", day},
		{"last monday", "2026-03-22T23:00:00Z", day},
		{"9:05", "2026-03-30T07:05:00Z", time.Second},
		{"9:05 pm", "2026-03-30T19:05:00Z", time.Second},
		{"2026-03-01", "2026-02-28T23:00:00Z", day},
		{"2026-03-01 UTC", "2026-03-01T00:00:00Z", day},
		{"March 1, 2026", "2026-02-28T23:00:00Z", day},
		{"1 Mar 2026 14:30", "2026-03-01T13:30:00Z", time.Second},
		{"2026-03-01 14:30:05 CET", "2026-03-01T13:30:05Z", time.Second},
		{"2026-03-01T14:30:05Z", "2026-03-01T14:30:05Z", time.Second},
		{"2026-03-01T14:30:05.25-05:00", "2026-03-01T19:30:05.25Z", 1},
	} {
		span, err := ParseSpan(c.text, monday(t))
		if got := span.Start.UTC().Format(time.RFC3339Nano); err != nil || got != c.start || span.End.Sub(span.Start) != c.length {
			t.Errorf("%q is %s for %v (%v), want %s for %v", c.text, got, span.End.Sub(span.Start), err, c.start, c.length)
		}
	}
}

func TestParseSpanRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"": "not a time", "soon": "not a time", "5": "not a time", "5ms": "not a time", "2026-02-30": "not a time",
		"25:00": "not a time", "14:00 pst": "not a time", "99999999999w": "not a time", "-": "not a time",
		"01/02/2026": "day or the month", "1.2.26": "day or the month",
	} {
		if span, err := ParseSpan(text, monday(t)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave %v, %v; want an error with %q", text, span, err, want)
		}
	}
}

func FuzzParseSpan(f *testing.F) {
	for _, seed := range []string{"1h30m", "last tue 3:04 pm", "2026-03-01T14:30:05.25-05:00", "1 Mar 2026 utc"} {
		f.Add(seed)
	}
	now := monday(f)
	f.Fuzz(func(t *testing.T, text string) {
		if span, err := ParseSpan(text, now); err == nil && !span.End.After(span.Start) {
			t.Fatalf("%q covers no time: %v", text, span)
		}
	})
}
