// Package exit names the exit codes, and lets an error carry one.
package exit

import (
	"errors"
	"fmt"
)

// Exit codes.
const (
	OK        = 0
	Failure   = 1 // for audit commands: evidence of damage, rollback or a fork
	Usage     = 2
	NoVerdict = 3
	Short     = 4 // valid, but short of what a flag demands
)

// An Error ends the program with Code.
type Error struct {
	Code int
	Err  error // nil if there is nothing more to print
}

func (e *Error) Unwrap() error { return e.Err }

func (e *Error) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Code)
	}
	return e.Err.Error()
}

// With returns an error that ends the program with code. If err is nil nothing
// more is printed, which suits a command that has shown its verdict.
func With(code int, err error) error {
	if code == OK && err == nil {
		return nil
	}
	return &Error{code, err}
}

// Usagef returns an error about the command line.
func Usagef(format string, args ...any) error { return With(Usage, fmt.Errorf(format, args...)) }

// HasCode reports whether err came from [With] with this code.
func HasCode(err error, code int) bool {
	found, ok := errors.AsType[*Error](err)
	return ok && found.Code == code
}
