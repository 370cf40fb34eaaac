package endpoint

import (
	"context"
	"errors"
	"fmt"
)

// A Category is a kind of failure, as the journal names it.
type Category string

// The categories.
const (
	DNS        Category = "dns"
	TLS        Category = "tls"
	Timeout    Category = "timeout"
	Refused    Category = "refused" // by the address rules, or by the other side
	Redirect   Category = "redirect"
	TooLarge   Category = "too-large"
	Contract   Category = "contract"   // the answer is not what the protocol or the action expects
	Connection Category = "connection" // it broke before the answer was whole
	HostKey    Category = "host-key"
	Credential Category = "credential" // no token could be had, or the key was not accepted
	Cancelled  Category = "cancelled"
)

// A Failure is a request that did not get a whole, usable answer.
type Failure struct {
	Category Category
	// Detail never quotes what a server sent, since a library may have cut or
	// escaped a secret in it beyond recognition.
	Detail string
	// Sent is true if the request may have been received.
	Sent bool
}

func (f *Failure) Error() string { return string(f.Category) + ": " + f.Detail }

// Fail returns a failure of the given category, unless the end of ctx explains it.
func Fail(ctx context.Context, category Category, sent bool, format string, args ...any) *Failure {
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return &Failure{Timeout, "the action's time limit passed", sent}
	case ctx.Err() != nil:
		return &Failure{Cancelled, "the broker stopped waiting", sent}
	}
	return &Failure{category, fmt.Sprintf(format, args...), sent}
}
