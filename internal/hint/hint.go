// Package hint lets an error carry the next step for the user, as data.
package hint

import (
	"errors"
	"fmt"
)

type hinted struct {
	error
	hint string
}

func (e *hinted) Unwrap() error { return e.error }
func (e *hinted) Hint() string  { return e.hint }

// With adds the next step to an error. It returns nil for nil.
func With(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return &hinted{err, fmt.Sprintf(format, args...)}
}

// Of returns an error's hint, or nothing. Any error with a method Hint() string has one.
func Of(err error) string {
	var found interface{ Hint() string }
	if errors.As(err, &found) {
		return found.Hint()
	}
	return ""
}

// Explain returns an error's message and its hint as one line, for a place that
// has no room for two.
func Explain(err error) string {
	if next := Of(err); next != "" {
		return err.Error() + "; " + next
	}
	return err.Error()
}
