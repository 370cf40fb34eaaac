// Package stores turns the store URLs that users type into stores.
package stores

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// Variable names the store when no --store does.
const Variable = "SPOOR_STORE"

// Options name some stores and say how to reach them. The zero value means the
// store in $SPOOR_STORE, if there is one.
type Options struct {
	URLs    []string
	Profile string
	CAFile  string
	Timeout time.Duration

	// Retain and Governance lock the objects that are added to S3 stores.
	Retain     time.Duration
	Governance bool
}

// Named returns the URLs given with --store, or else the one in $SPOOR_STORE.
func (o *Options) Named() []string {
	if fallback := strings.TrimSpace(os.Getenv(Variable)); len(o.URLs) == 0 && fallback != "" {
		return []string{fallback}
	}
	return o.URLs
}

// Open returns the named stores, which may be none. A malformed URL is a usage
// error. A store that cannot be set up, say for want of credentials, fails when
// it is used, so that it does not stop the others.
func (o *Options) Open() ([]export.Store, error) {
	if o.Governance && o.Retain == 0 {
		return nil, exit.Usagef("--retain-governance needs --retain")
	}
	var opened []export.Store
	seen := map[address]bool{}
	anyLocks := false
	for _, raw := range o.Named() {
		location, err := Parse(raw)
		if err != nil {
			return nil, exit.With(exit.Usage, err)
		}
		if !seen[location.address] {
			seen[location.address] = true
			opened = append(opened, location.address.open(o))
		}
		anyLocks = anyLocks || location.locks
	}
	if o.Retain > 0 && len(opened) > 0 && !anyLocks {
		return nil, exit.Usagef("--retain needs an S3 store: a folder cannot lock its objects")
	}
	return opened, nil
}

// OpenSome is [Options.Open] for a command that needs at least one store.
func (o *Options) OpenSome() ([]export.Store, error) {
	opened, err := o.Open()
	if err == nil && len(opened) == 0 {
		return nil, exit.With(exit.Usage, hint.With(errors.New("no store"), "give --store with a folder or s3://BUCKET/PREFIX, or set $%s", Variable))
	}
	return opened, err
}

// OpenExisting is [Options.OpenSome] for a command that must tell an outage from
// an empty store. A folder that is not there does not answer.
func (o *Options) OpenExisting() ([]export.Store, error) {
	opened, err := o.OpenSome()
	for i, store := range opened {
		if location, err := Parse(store.String()); err == nil && !location.Remote {
			if _, err := os.Stat(location.Absolute); err != nil {
				opened[i] = unusable{store.String(), hint.With(err, "mount the disk, or correct the path")}
			}
		}
	}
	return opened, err
}

// OpenOne is [Options.Open] for a command that needs exactly one store.
func (o *Options) OpenOne() (export.Store, error) {
	opened, err := o.OpenSome()
	if err != nil {
		return nil, err
	} else if len(opened) > 1 {
		return nil, exit.With(exit.Usage, fmt.Errorf("this command takes one --store, not %d", len(opened)))
	}
	return opened[0], nil
}
