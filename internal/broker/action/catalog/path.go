package catalog

import (
	"slices"
	"strings"
)

// A Path names a setting: its keys, and the indexes of lists.
type Path []string

// With returns the path of something inside p.
func (p Path) With(keys ...string) Path { return slices.Concat(p, keys) }

func (p Path) id() string { return strings.Join(p, "\x00") }
