package provision

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// SealKeyLost reports whether the key for the log's next seal is missing or is
// another one. It changes nothing, and a broker may be running.
func SealKeyLost(h home.Home) bool {
	if !exists(h.Path(chain.SealKeyPath)) {
		return true
	}
	journal := os.DirFS(h.Journal())
	before, _ := chain.ReadHead(journal) // Open reports a bad head as damage
	_, err := chain.Open(readOnlyDisk{os.DirFS(string(h)).(fs.ReadLinkFS)}, chain.Options{})
	// A writer erases a key only after it has moved the head.
	after, _ := chain.ReadHead(journal)
	return errors.Is(err, chain.ErrNoSealKey) && before.Size == after.Size
}

// A readOnlyDisk lets a writer make its checks, and fails at its first write.
type readOnlyDisk struct{ fs.ReadLinkFS }

func (readOnlyDisk) Lock() (io.Closer, error)                 { return io.NopCloser(nil), nil }
func (readOnlyDisk) OpenWrite(string) (chain.DiskFile, error) { return nil, fs.ErrPermission }
func (readOnlyDisk) Mkdir(string) error                       { return fs.ErrPermission }
func (readOnlyDisk) Rename(_, _ string) error                 { return fs.ErrPermission }
func (readOnlyDisk) Remove(string) error                      { return fs.ErrPermission }
func (readOnlyDisk) SyncDir(string) error                     { return fs.ErrPermission }
