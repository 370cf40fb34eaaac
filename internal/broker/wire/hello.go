package wire

import (
	"errors"
	"fmt"
	"io"

	"github.com/spoor-audit/spoor/internal/event"
)

// Version is the protocol version that this build speaks.
const Version = 1

// A Role says what a client wants from the connection.
type Role string

// The roles.
const (
	RoleAgent   Role = "agent"   // a shim, which gets a session
	RoleControl Role = "control" // a command or the console
)

// A Hello is a client's first message.
type Hello struct {
	// Versions lists the protocol versions that the client speaks.
	Versions []int `json:"versions"`
	Role     Role  `json:"role"`
	// Claimed is what the MCP client says about itself. The broker fills in
	// Command.
	Claimed event.Claims `json:"claimed,omitzero"`
}

// A Welcome is the broker's first message. If Error is set, it is also the last.
type Welcome struct {
	Version int `json:"version,omitempty"`
	// SessionID and Nonce go into each [Request]. The id is public, and the
	// nonce is told to this connection only.
	SessionID string `json:"session_id,omitempty"`
	Nonce     string `json:"nonce,omitempty"`
	Error     *Error `json:"error,omitempty"`
}

// An Error is a refusal by the broker.
type Error struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
	Next    string `json:"next,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// Hint returns the next step.
func (e *Error) Hint() string { return e.Next }

// Greet makes a client's side of the first exchange. It fills in the versions.
// A refusal is an [*Error].
func Greet(w io.Writer, r *Reader, hello Hello) (Welcome, error) {
	hello.Versions = []int{Version}
	// A broker that refuses at once may close before the hello is written.
	sendErr := Write(w, hello, MaxHelloBytes)
	if errors.Is(sendErr, ErrTooLarge) {
		return Welcome{}, sendErr
	}
	var welcome Welcome
	switch err := r.Read(&welcome, MaxHelloBytes); {
	case err != nil:
		return Welcome{}, err
	case welcome.Error != nil:
		return Welcome{}, welcome.Error
	case welcome.Version != Version:
		return Welcome{}, fmt.Errorf("the broker chose protocol version %d, which was not offered", welcome.Version)
	}
	return welcome, sendErr
}
