// Package inventory describes a vault's catalog and credentials without their
// secrets, and keeps a plain copy of that, so that a person can look before
// giving the vault's secret. Anyone can edit the copy: it decides nothing.
package inventory

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/spoor-audit/spoor/internal/broker/action"
	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// File is the name of the plain copy in the home.
const File = "inventory.json"

const (
	version = 1
	maxFile = 32 << 20
)

// An Inventory is all of a vault that is not secret.
type Inventory struct {
	Catalog     catalog.Source        `json:"catalog"`
	Credentials map[string]Credential `json:"credentials"`
}

// A Credential is what may be said of one.
type Credential struct {
	Kind    credential.Kind  `json:"kind"`
	Approve credential.Scope `json:"approve"`
	Hosts   []string         `json:"hosts"`
	Changed time.Time        `json:"changed,omitzero"`
	// AuthorizedKey is the public half of an SSH key.
	AuthorizedKey string `json:"authorized_key,omitempty"`
}

// Of returns the inventory of a vault.
func Of(contents vault.Contents) Inventory {
	inv := Inventory{contents.Catalog, map[string]Credential{}}
	for id, c := range contents.Credentials {
		inv.Credentials[id] = Credential{c.Kind, c.Approve, append([]string{}, c.Hosts...), c.Changed.UTC(), c.AuthorizedKey(id)}
	}
	return inv
}

type stored struct {
	Version int `json:"version"`
	Inventory
}

// Write replaces the plain copy.
func (inv Inventory) Write(h home.Home) error {
	data, err := json.MarshalIndent(stored{version, inv}, "", "  ")
	if err != nil {
		return err
	}
	return file.Write(h.Path(File), append(data, '\n'), 0o600)
}

// Read returns the plain copy, whose catalog compiles. A home has none until
// its first credential or catalog.
func Read(h home.Home) (Inventory, error) {
	data, err := file.ReadText(h.Path(File), maxFile)
	if err != nil {
		return Inventory{}, err
	}
	var f stored
	if err := json.Unmarshal(data, &f); f.Version > version {
		return Inventory{}, fmt.Errorf("%s has version %d, which needs a newer sp", h.Path(File), f.Version)
	} else if err != nil || f.Version != version {
		return Inventory{}, fmt.Errorf("%s is damaged", h.Path(File))
	}
	if _, err := action.Compile(f.Catalog); err != nil {
		return Inventory{}, fmt.Errorf("%s is damaged", h.Path(File))
	}
	return f.Inventory, nil
}
