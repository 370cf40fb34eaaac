package export

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"iter"

	"github.com/spoor-audit/spoor/checkpoint/timestamp"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

const (
	tokenSuffix = ".tsr" + versionSuffix

	// A search for the newest timestamp gives up after this many names, or this
	// many bad tokens. Giving up is safe, since a timestamp only adds a claim.
	maxTokenNames = 500
	maxTokenTries = 4
)

// A storedToken is an object in a timestamps folder.
type storedToken struct {
	Object
	tree // as its name says
}

// tokenName holds the token's hash, so that nobody can take the name beforehand.
func (s logFolder) tokenName(t tree, token []byte) string {
	return s.path(timestampsDir, t.namePrefix()+"-"+shortHash(token)+tokenSuffix)
}

// listTokens has the newest first. A name that is not ours comes with size 0.
func (s *storeScan) listTokens(ctx context.Context) iter.Seq2[storedToken, error] {
	return func(yield func(storedToken, error) bool) {
		for o, err := range s.listContent(ctx, timestampsDir) {
			t, _ := treeInName(o.Name)
			if s.isAcknowledged(o.Name) {
				t = tree{}
			}
			if !yield(storedToken{o, t}, err) {
				return
			}
		}
	}
}

// A checkedToken is a token that was fetched, with what it says or else its flaw.
type checkedToken struct {
	timestamp.Stamp
	content []byte
	flaw    error
}

// checkToken returns an error only if the store does not answer. Without roots,
// it takes the token's word for who signed it.
func (s *storeScan) checkToken(ctx context.Context, o storedToken, roots []*x509.Certificate) (checkedToken, error) {
	if err := newerLayout(o.Name); err != nil {
		return checkedToken{flaw: err}, nil
	}
	content, err := s.get(ctx, o.Object, timestamp.MaxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return checkedToken{flaw: errors.New("it is listed, and cannot be fetched")}, nil
	} else if err != nil {
		return checkedToken{}, err
	}
	token := checkedToken{content: content}
	if len(roots) == 0 {
		token.Stamp, token.flaw = timestamp.Parse(content, o.checkpoint(s.trust))
	} else {
		token.Stamp, token.flaw = timestamp.Check(content, o.checkpoint(s.trust), roots)
	}
	return token, nil
}

// noteBadToken makes no finding: whoever can add an object could add this one.
func (s *storeScan) noteBadToken(o storedToken, flaw error) {
	s.note("%s", fmt.Sprintf("%s is ignored: %v", safetext.Line(o.Name), flaw))
}

// newestTimestamp returns the stamp of the largest tree that the log signed and
// that has a valid token. Its size is 0 if there is none. It costs one listing
// and, unless tokens are bad, one fetch. Those go in the scan's notes.
//
// The scan must have a trust file. Without roots the stamp is only a claim, and
// must not be shown. An error means that the store does not answer.
func (s *storeScan) newestTimestamp(ctx context.Context, roots []*x509.Certificate, signed func(tree) bool) (timestamp.Stamp, error) {
	names, tries := 0, 0
	for o, err := range s.listTokens(ctx) {
		if err != nil {
			return timestamp.Stamp{}, err
		}
		names++
		if names > maxTokenNames || tries == maxTokenTries {
			s.note("the newest objects in %s do not count, and older ones were not read", s.dir+"/"+timestampsDir)
			break
		}
		if o.size == 0 || !signed(o.tree) {
			continue
		}
		token, err := s.checkToken(ctx, o, roots)
		if err != nil || token.flaw == nil {
			return token.Stamp, err
		}
		s.noteBadToken(o, token.flaw)
		tries++
	}
	return timestamp.Stamp{}, nil
}
