package job

import (
	"net/url"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// An Authority is what --tsa and --tsa-ca name. Both may be empty.
type Authority struct {
	URL, RootsFile string
	// CheckOnly is for a job that asks for no timestamps, and checks those that it finds.
	CheckOnly bool
}

// check does not repeat the URL, which may hold a password.
func (a Authority) check() error {
	if a.URL == "" && a.RootsFile != "" && !a.CheckOnly {
		return exit.Usagef("--tsa-ca checks what the authority answers, so it needs --tsa")
	}
	address, err := url.Parse(a.URL)
	if a.URL != "" && (err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https") {
		return exit.Usagef("--tsa must be a URL that begins with https:// or http://")
	}
	return nil
}

func (a Authority) checkForJob() error {
	if mayHoldPassword(a.URL) {
		return exit.Usagef("--tsa seems to hold a password, which the job must not; put a proxy that adds it before the authority")
	}
	return a.check()
}

// open returns nil if no authority is named.
func (a Authority) open() (*export.Authority, error) {
	if a.URL == "" {
		return nil, nil
	}
	roots, err := trust.ReadTSARoots(a.RootsFile)
	return &export.Authority{URL: a.URL, Roots: roots}, err
}

// Unstamped says why a store lacks a timestamp of the run's checkpoint, or is nil.
func (r *Run) Unstamped() error {
	for _, store := range r.Stores {
		if store.Unstamped != nil {
			return hint.With(store.Unstamped, "the checkpoint is shipped, and the next export asks for its timestamp again; if this goes on, check --tsa and --tsa-ca")
		}
	}
	return nil
}
