package synth

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// IdentityFile is the plain age identity that reads a synthetic journal.
const IdentityFile = "identity.txt"

// Identity returns the key that reads the journal that [Write] made in dir.
func Identity(dir string) (*age.X25519Identity, error) {
	path := filepath.Join(dir, IdentityFile)
	text, err := file.ReadText(path, 64<<10)
	if err != nil {
		return nil, err
	}
	if identities, err := age.ParseIdentities(bytes.NewReader(text)); err == nil {
		if identity, ok := identities[0].(*age.X25519Identity); ok {
			return identity, nil
		}
	}
	return nil, fmt.Errorf("%s is not an X25519 age identity", path)
}

// A folder is the place of a synthetic journal, as earlier runs left it.
type folder struct {
	home     home.Home
	identity *age.X25519Identity
	size     uint64 // 0 if there is no journal yet
	ended    time.Time
}

// readFolder changes nothing, and refuses a real home: invented events must
// never join real ones, nor replace real keys.
func readFolder(dir string) (f folder, err error) {
	if dir, err = filepath.Abs(dir); err != nil {
		return f, err
	}
	f.home = home.Home(dir)
	if exists(f.home.Vault()) {
		return f, fmt.Errorf("%s is a real home; choose another folder", dir)
	}
	if !exists(f.home.Journal()) {
		for _, path := range []string{f.home.Trust(), f.home.CheckpointKey(), f.home.Path(IdentityFile)} {
			if exists(path) {
				return f, fmt.Errorf("%s is there without a journal, and would be replaced; choose an empty folder", path)
			}
		}
		f.identity, err = age.GenerateX25519Identity()
		return f, err
	}
	if f.identity, err = Identity(dir); err != nil {
		return f, fmt.Errorf("only a synthetic journal can be added to, and that needs its identity: %w", err)
	}
	f.size, f.ended, err = readEnd(os.DirFS(f.home.Journal()))
	return f, err
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

// readEnd returns a journal's size, and the time of its last seal.
func readEnd(journal fs.FS) (size uint64, ended time.Time, err error) {
	head, err := chain.ReadHead(journal)
	if err != nil {
		return 0, ended, err
	}
	file, err := chain.OpenFile(journal, head.Pair.ID(chain.Sessions).Path())
	if err != nil {
		return 0, ended, err
	}
	defer file.Close()
	scanner := chain.NewScanner(file, chain.SegmentHeaderBytes, file.Size, 0)
	for r := scanner.Peek(); r != nil; r = scanner.Peek() {
		ended = time.Unix(0, r.Time())
		scanner.Skip(r)
	}
	return head.Size, ended, scanner.Err()
}

// open resumes the folder's journal, or creates one with its keys.
func (f folder) open(opts chain.Options) (*chain.Writer, error) {
	disk := hastyDisk{f.home.Disk()}
	if f.size > 0 {
		return chain.Open(disk, opts)
	}
	if err := os.MkdirAll(string(f.home), 0o700); err != nil {
		return nil, err
	}
	// Not from the seed: two logs must never share an origin.
	w, err := chain.Create(disk, "synth.example/"+strings.ToLower(rand.Text()[:12]), "", opts)
	if err != nil {
		return nil, err
	}
	if err := f.writeKeys(); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func (f folder) writeKeys() error {
	origin, first, err := chain.ReadOrigin(os.DirFS(f.home.Journal()))
	if err != nil {
		return err
	}
	keyFile, verifierKey, err := checkpoint.GenerateKey(origin.Name)
	if err != nil {
		return err
	}
	trust, err := (&checkpoint.Trust{Origin: origin.Name, FirstDigest: first, Keys: []string{verifierKey}}).Encode()
	if err != nil {
		return err
	}
	identity := fmt.Appendf(nil, "# public key: %s\n%s\n", f.identity.Recipient(), f.identity)
	return errors.Join(
		os.WriteFile(f.home.CheckpointKey(), keyFile, 0o600),
		os.WriteFile(f.home.Trust(), trust, 0o644),
		os.WriteFile(f.home.Path(IdentityFile), identity, 0o600),
	)
}
