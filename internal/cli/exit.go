package cli

import (
	"errors"
	"fmt"
)

// Exit codes.
const (
	ExitOK        = 0
	ExitFailure   = 1 // for audit commands: evidence of damage, rollback or a fork
	ExitUsage     = 2
	ExitNoVerdict = 3
	ExitShort     = 4 // valid, but short of what a flag demands
)

type exitError struct {
	code int
	err  error
}

func (e *exitError) Unwrap() error { return e.err }

func (e *exitError) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.code)
	}
	return e.err.Error()
}

// Exit returns an error that ends the program with code. If err is nil nothing
// more is printed, which suits a command that has shown its verdict.
func Exit(code int, err error) error {
	if code == ExitOK && err == nil {
		return nil
	}
	return &exitError{code, err}
}

// Usagef returns an error about the command line.
func Usagef(format string, args ...any) error { return Exit(ExitUsage, fmt.Errorf(format, args...)) }

type hintError struct {
	error
	hint string
}

func (e *hintError) Unwrap() error { return e.error }
func (e *hintError) Hint() string  { return e.hint }

// WithHint adds the next step to an error. Any error with a method
// Hint() string has its hint printed too.
func WithHint(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	return &hintError{err, fmt.Sprintf(format, args...)}
}

func hintOf(err error) string {
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) {
		return hinted.Hint()
	}
	return ""
}

// HasCode reports whether err came from [Exit] with this code.
func HasCode(err error, code int) bool {
	exit, ok := errors.AsType[*exitError](err)
	return ok && exit.code == code
}
