package evidence

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/secret"
)

// isHome reports whether PATH is a home, or an archive of one with its trust file.
func (s Source) isHome() bool { return s.Home != "" || s.Archive != nil && s.Archive.Trust != nil }

// OwnHome returns the home that the journal lies in, or "" if there is none on disk.
func (s Source) OwnHome() home.Home {
	if abs, err := filepath.Abs(s.Path); s.Home == "" && s.Archive == nil && err == nil && filepath.Base(abs) == chain.JournalPath {
		if h := home.Home(filepath.Dir(abs)); hasTrustFile(h) {
			return h
		}
	}
	return s.Home
}

// hasTrustFile wants a plain file, since anything else could block the reader.
func hasTrustFile(h home.Home) bool {
	info, err := os.Stat(h.Trust())
	return h != "" && err == nil && info.Mode().IsRegular()
}

// OwnTrust returns the trust file beside the journal, or nil if there is none.
func (s Source) OwnTrust() (*checkpoint.Trust, error) {
	if h := s.OwnHome(); hasTrustFile(h) {
		return trust.Read(h.Trust())
	} else if s.Archive == nil || s.Archive.Trust == nil {
		return nil, nil
	}
	data, err := readMember(s.Archive.Trust)
	var own *checkpoint.Trust
	if err == nil {
		own, err = checkpoint.ParseTrust(file.CleanText(data))
	}
	if err != nil {
		return nil, fmt.Errorf("the trust file in %s: %w", s.Path, err)
	}
	return own, nil
}

// userTrust returns the trust file of the user's home, if it is for this log.
// That serves a bundle, or a copy of the journal, on the machine that it is from.
func (s Source) userTrust(origin string) *checkpoint.Trust {
	if !hasTrustFile(s.UserHome) {
		return nil
	}
	if trusted, err := trust.Read(s.UserHome.Trust()); err == nil && trusted.Origin == origin {
		return trusted
	}
	return nil
}

// HasIdentity reports whether an encrypted audit identity lies beside the journal.
func (s Source) HasIdentity() bool {
	return s.Archive != nil && s.Archive.AuditIdentity != nil || s.Home != "" && anyExists(s.Home.AuditIdentity())
}

// Identities returns the keys to read the journal with. It falls back on the user's
// home, whose audit identity also reads a copy or a restored journal. It may prompt.
func (s Source) Identities(flags secret.Flags) ([]age.Identity, error) {
	if s.Archive != nil && s.Archive.AuditIdentity != nil {
		if encrypted, err := readMember(s.Archive.AuditIdentity); err == nil {
			return secret.AuditIdentitiesFrom("the audit identity in "+s.Path, encrypted, flags)
		}
	}
	for _, h := range []home.Home{s.Home, s.UserHome} {
		if _, err := os.Stat(h.AuditIdentity()); h != "" && err == nil {
			return secret.AuditIdentities(h, flags)
		}
	}
	return secret.AuditIdentities(s.Home, flags)
}

// readMember reads a small file of an archive. A trust file is the largest of them.
func readMember(member *io.SectionReader) ([]byte, error) {
	if member.Size() > checkpoint.MaxTrustBytes {
		return nil, fmt.Errorf("it is larger than the limit of %d bytes", checkpoint.MaxTrustBytes)
	}
	return io.ReadAll(io.NewSectionReader(member, 0, member.Size()))
}
