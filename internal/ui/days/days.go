// Package days reads and writes lengths of time that may be counted in days.
package days

import (
	"errors"
	"strconv"
	"strings"
	"time"
)

const (
	day     = 24 * time.Hour
	maxDays = 36_500
)

// Duration is a flag value for a positive duration that may begin with days, such
// as 90m, 30d or 1d12h. Use it as (*days.Duration)(&duration).
type Duration time.Duration

// Set parses the flag.
func (d *Duration) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	var days uint64
	var rest time.Duration
	var err error
	if count, after, found := strings.Cut(text, "d"); found {
		days, err = strconv.ParseUint(count, 10, 32)
		text = after
	}
	if err == nil && text != "" {
		rest, err = time.ParseDuration(text)
	}
	if err != nil || rest < 0 || days == 0 && rest == 0 {
		return errors.New("write a length of time above zero, like 90m, 12h or 30d")
	} else if days+uint64(rest/day) > maxDays {
		return errors.New("the limit is 36500d")
	}
	*d = Duration(time.Duration(days)*day + rest)
	return nil
}

// String returns what Set reads, or nothing for zero.
func (d *Duration) String() string {
	days, rest := time.Duration(*d)/day, time.Duration(*d)%day
	text := ""
	if days > 0 {
		text = strconv.Itoa(int(days)) + "d"
	}
	if rest > 0 {
		text += rest.String()
	}
	for _, zero := range []string{"m0s", "h0m"} {
		if strings.HasSuffix(text, zero) {
			text = text[:len(text)-2]
		}
	}
	return text
}

// Type names the value in help.
func (*Duration) Type() string { return "duration" }
