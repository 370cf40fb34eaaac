package event

import (
	"crypto/rand"
	"strings"
)

// idLength gives 60 random bits. No part of an id is a time or a counter, so
// that its first few characters already tell it from its neighbours.
const idLength = 12

// NewSessionID returns a random id such as ses_k3v7q2xw5mza.
func NewSessionID() string { return newID("ses_") }

// NewOperationID returns a random id such as op_d6rj4tnb2yhe.
func NewOperationID() string { return newID("op_") }

func newID(prefix string) string { return prefix + strings.ToLower(rand.Text()[:idLength]) }
