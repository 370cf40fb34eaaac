package export

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spoor-audit/spoor/checkpoint"
)

// A Claim is what a log has said of itself in a store. Anyone who can write there
// could have said it, so compare it with the machine before relying on it.
type Claim struct {
	Folder string
	// Trust is nil if Err is set. It acknowledges nothing.
	Trust       *checkpoint.Trust
	Predecessor string
	Err         error
}

// Claims reads the identities of the logs with these origins, or of all.
func Claims(ctx context.Context, store Store, origins ...string) ([]Claim, error) {
	var folders []string
	for _, origin := range origins {
		folders = append(folders, logDir(origin))
	}
	if len(origins) == 0 {
		byDir, err := logFolders(ctx, store)
		if err != nil {
			return nil, logFolder{store: store}.wrap(err)
		}
		folders = slices.Sorted(maps.Keys(byDir))
	}
	claims := make([]Claim, len(folders))
	err := inParallel(len(folders), workers, func(i int) error {
		s := newScan(store, folders[i], nil)
		found, err := s.readStatements(ctx, "log-")
		claims[i] = found.claim(s.dir)
		return s.wrap(err)
	})
	return claims, err
}

// ErrTwoLogs means that two logs have exported under one origin.
var ErrTwoLogs = errors.New("it has shipped two first records")

var errNoIdentity = hinted{
	errors.New("it has shipped no identity"),
	"check the origin; a machine that runs release 1 ships none, so take the trust file from its kit",
}

// claim takes the identity with the most keys, since keys are only ever added.
func (found statements) claim(folder string) Claim {
	refuse := func(err error) Claim { return Claim{Folder: folder, Err: err} }
	if len(found.identities) == 0 {
		return refuse(errNoIdentity)
	}
	newest := slices.MaxFunc(found.identities, func(a, b storedIdentity) int { return len(a.keys) - len(b.keys) })
	trust := &checkpoint.Trust{Origin: newest.origin().Name, FirstDigest: newest.first.Digest(), Keys: newest.keys}
	const useKit = "find out who can write to the store, and take the trust file from the machine's kit"
	for _, id := range found.identities {
		if id.first.Digest() != trust.FirstDigest {
			return refuse(hinted{fmt.Errorf("%w, in %s and %s", ErrTwoLogs, id.name, newest.name), useKit})
		}
		if slices.ContainsFunc(id.keys, func(key string) bool { return !trust.HasKey(key) }) {
			return refuse(hinted{fmt.Errorf("it has shipped two lists of keys that disagree, in %s and %s", id.name, newest.name), useKit})
		}
		if _, err := trust.OpenText(id.signed); err != nil {
			return refuse(hinted{fmt.Errorf("%s is not signed by its own keys: %w", id.name, err), useKit})
		}
	}
	return Claim{Folder: folder, Trust: trust, Predecessor: newest.origin().Predecessor}
}
