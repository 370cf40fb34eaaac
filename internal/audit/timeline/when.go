package timeline

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// A Span is the time that a person's words cover: a whole day for a date, and
// one second for a time of day. Start is included and End is not.
type Span struct{ Start, End time.Time }

const day = 24 * time.Hour

var units = map[string]time.Duration{
	"s": time.Second, "sec": time.Second, "second": time.Second,
	"m": time.Minute, "min": time.Minute, "minute": time.Minute,
	"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
	"d": day, "day": day, "w": 7 * day, "week": 7 * day,
}

var (
	dateLayouts  = []string{"2006-1-2", "2006/1/2", "2 Jan 2006", "2 January 2006", "Jan 2 2006", "January 2 2006"}
	clockLayouts = []string{"15:04:05", "15:04", "3:04:05pm", "3:04pm", "3pm"}
)

// ParseSpan reads a time as people type it: an age (2h, "3 days ago"), a day
// (yesterday, tuesday, 2026-03-01), a time of day, both, or RFC 3339. What
// names no zone is in that of now.
func ParseSpan(text string, now time.Time) (Span, error) {
	words := strings.Join(strings.Fields(strings.ToLower(strings.ReplaceAll(text, ", ", " "))), " ")
	if age, ok := parseAge(words); ok {
		return Span{now.Add(-age), now.Add(1 - age)}, nil
	}
	if span, ok := parseMoment(words, now); ok {
		return span, nil
	}
	if regexp.MustCompile(`^\d\d?[/.-]\d\d?[/.-]\d\d`).MatchString(words) {
		return Span{}, fmt.Errorf("%q could have the day or the month first; write it as YYYY-MM-DD", text)
	}
	return Span{}, fmt.Errorf("%q is not a time; write it like 2h, yesterday, tuesday, 14:30, 2026-03-01 or 2026-03-01T14:30:00Z", text)
}

func parseAge(words string) (age time.Duration, ok bool) {
	if words == "now" {
		return 0, true
	}
	const maxAge = 100 * 365 * day // well inside what a Duration holds
	term := regexp.MustCompile(`^(\d+(?:\.\d+)?) ?([a-z]+) ?`)
	for rest := strings.TrimPrefix(strings.TrimSuffix(words, " ago"), "-"); rest != ""; ok = true {
		match := term.FindStringSubmatch(rest)
		if match == nil {
			return 0, false
		}
		unit := units[match[2]]
		if unit == 0 && len(match[2]) > 2 {
			unit = units[strings.TrimSuffix(match[2], "s")]
		}
		count, err := strconv.ParseFloat(match[1], 64)
		if err != nil || unit == 0 || count*float64(unit) > float64(maxAge-age) {
			return 0, false
		}
		age, rest = age+time.Duration(count*float64(unit)), rest[len(match[0]):]
	}
	return age, ok
}

func parseMoment(words string, now time.Time) (Span, bool) {
	parts := regexp.MustCompile(`^(.*?)(?:(?:^|t| | at )(\d\d?(?::\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?| ?[ap]m)) ?([+-]\d\d:?\d\d|[a-z]+)?| (utc))?$`).FindStringSubmatch(words)
	if parts == nil || words == "" {
		return Span{}, false
	}
	zone, ok := parseZone(parts[3]+parts[4], now)
	if !ok {
		return Span{}, false
	}
	date, ok := parseDay(parts[1], now.In(zone))
	if !ok {
		return Span{}, false
	}
	y, m, d := date.Date()
	if parts[2] == "" {
		return Span{time.Date(y, m, d, 0, 0, 0, 0, zone), time.Date(y, m, d+1, 0, 0, 0, 0, zone)}, true
	}
	clock, ok := parseAny(clockLayouts, strings.ReplaceAll(parts[2], " ", ""))
	start := time.Date(y, m, d, clock.Hour(), clock.Minute(), clock.Second(), clock.Nanosecond(), zone)
	if strings.Contains(parts[2], ".") {
		return Span{start, start.Add(1)}, ok
	}
	return Span{start, start.Add(time.Second)}, ok
}

// parseZone knows offsets, UTC, and the names that tables print for the local
// zone. Other abbreviations are ambiguous.
func parseZone(name string, now time.Time) (*time.Location, bool) {
	switch name {
	case "":
		return now.Location(), true
	case "z", "utc", "gmt":
		return time.UTC, true
	}
	for _, season := range []time.Time{now, now.AddDate(0, -4, 0), now.AddDate(0, -8, 0)} {
		if local, offset := season.Zone(); strings.EqualFold(local, name) {
			return time.FixedZone(local, offset), true
		}
	}
	t, ok := parseAny([]string{"-07:00", "-0700"}, name)
	_, offset := t.Zone()
	return time.FixedZone("", offset), ok
}

func parseDay(words string, now time.Time) (time.Time, bool) {
	today := time.Date(now.Year(), now.Month(), now.Day(), 0, 0, 0, 0, time.UTC)
	switch words {
	case "", "today":
		return today, true
	case "yesterday":
		return today.Add(-day), true
	}
	weekday, beforeToday := strings.CutPrefix(words, "last ")
	for back := range 8 {
		date := today.AddDate(0, 0, -back)
		name := strings.ToLower(date.Weekday().String())
		if len(weekday) >= 3 && strings.HasPrefix(name, weekday) && (back > 0 || !beforeToday) {
			return date, true
		}
	}
	return parseAny(dateLayouts, words)
}

func parseAny(layouts []string, text string) (time.Time, bool) {
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, true
		}
	}
	return time.Time{}, false
}
