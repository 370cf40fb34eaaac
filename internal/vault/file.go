package vault

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/cli"
	"github.com/spoor-audit/spoor/internal/home"
	"github.com/spoor-audit/spoor/internal/secret"
	"github.com/spoor-audit/spoor/internal/textfile"
)

const (
	version    = 1
	stanzaType = "spoor-vault"
	maxFile    = 32 << 20
)

// A file is vault.age: an age file encrypted to the vault's key, with one more
// stanza whose body is that key, itself an age file under the secret.
//
//	-> spoor-vault VERSION KEY-ID REVISION
//
// The header's MAC covers the stanza, so it is authentic once the file opens.
type file struct {
	header
	raw []byte
}

type header struct {
	keyID    string
	revision uint64 // counts the saves
	wrapped  []byte
}

// Wrap implements age.Recipient. It ignores the file key.
func (h header) Wrap([]byte) ([]*age.Stanza, error) {
	args := []string{strconv.Itoa(version), h.keyID, strconv.FormatUint(h.revision, 10)}
	return []*age.Stanza{{Type: stanzaType, Args: args, Body: h.wrapped}}, nil
}

func readFile(h home.Home) (file, error) {
	raw, err := textfile.ReadRaw(h.Vault(), maxFile)
	if errors.Is(err, fs.ErrNotExist) {
		return file{}, cli.WithHint(fmt.Errorf("%w in %s", ErrNoVault, h), "run 'sp init', or name another home with --home")
	} else if err != nil {
		return file{}, err
	}
	head, err := parseHeader(raw)
	if newer, ok := errors.AsType[newerError](err); ok {
		return file{}, newer.about(h.Vault())
	} else if err != nil {
		return file{}, damaged(h, err)
	}
	return file{head, raw}, nil
}

func parseHeader(raw []byte) (header, error) {
	stanzas, err := secret.Stanzas(raw)
	if err != nil {
		return header{}, err
	}
	for _, s := range stanzas {
		if s.Type != stanzaType || len(s.Args) == 0 {
			continue
		}
		stored, _ := strconv.Atoi(s.Args[0])
		if stored > version {
			return header{}, newerError(stored)
		}
		if stored == version && len(s.Args) == 3 {
			revision, err := strconv.ParseUint(s.Args[2], 10, 64)
			return header{s.Args[1], revision, s.Body}, err
		}
	}
	return header{}, errors.New("it is an age file, but not a vault")
}

// A newerError holds a version that this program does not know.
type newerError int

func (e newerError) Error() string {
	return fmt.Sprintf("has version %d, and this program knows version %d", int(e), version)
}

func (e newerError) about(path string) error {
	return cli.WithHint(fmt.Errorf("%s %w", path, e), "upgrade Spoor")
}

func damaged(h home.Home, cause error) error {
	return cli.WithHint(fmt.Errorf("%s is damaged: %w", h.Vault(), cause), "put back a copy of that file from a backup")
}
