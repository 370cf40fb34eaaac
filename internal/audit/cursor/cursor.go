// Package cursor keeps the file that says how far each log has been delivered.
package cursor

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"

	"github.com/gofrs/flock"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
)

const (
	version  = 1
	maxBytes = 16 << 20
)

// A Position says that every row that was whole by record Size has been delivered.
type Position struct {
	Size uint64 `json:"size"`
	// Digest is that record's, in hex. Through the chain it fixes all before it.
	Digest string `json:"digest"`
	// Succeeded is true once this log was delivered to its end, beside its successor.
	Succeeded bool `json:"succeeded,omitempty"`
}

type content struct {
	Version int                 `json:"spoor_cursor"`
	Logs    map[string]Position `json:"logs"`
}

// A File is a cursor that no other run can use until it is closed.
type File struct {
	Path string
	// Logs is by origin.
	Logs map[string]Position

	saved map[string]Position
	lock  *flock.Flock
}

// Open takes a file that does not exist for one of which nothing was delivered.
func Open(path string) (*File, error) {
	f := &File{Path: path, lock: flock.New(path + ".lock")}
	if locked, err := f.lock.TryLock(); err != nil {
		return nil, hint.With(fmt.Errorf("cannot lock the cursor: %w", err), "give --cursor a file in a folder that you can write to")
	} else if !locked {
		return nil, hint.With(fmt.Errorf("another run is using the cursor %s", path), "wait for it to end, or give each feed a cursor of its own")
	}
	data, err := file.Read(path, maxBytes)
	if errors.Is(err, fs.ErrNotExist) {
		f.Logs = map[string]Position{}
		return f, nil
	}
	if err == nil {
		f.Logs, err = parse(data)
	}
	if err != nil {
		err = hint.With(fmt.Errorf("cannot use %s as a cursor: %w", path, err), "name a new file to deliver everything again; repeats keep their ids")
		return nil, errors.Join(err, f.Close())
	}
	f.saved = maps.Clone(f.Logs)
	return f, nil
}

// Awaited returns the logs of which a cursor may have more to deliver. It takes no
// lock, and leaves it to [Open] to say what is wrong with the file.
func Awaited(path string) (origins []string) {
	data, _ := file.Read(path, maxBytes)
	logs, _ := parse(data)
	for origin, p := range logs {
		if !p.Succeeded {
			origins = append(origins, origin)
		}
	}
	return origins
}

func parse(data []byte) (map[string]Position, error) {
	var c content
	if err := json.Unmarshal(data, &c); err != nil {
		return nil, err
	}
	if c.Version > version {
		return nil, fmt.Errorf("it has version %d, which is newer than this program", c.Version)
	}
	if c.Version != version || c.Logs == nil {
		return nil, errors.New("it is some other file")
	}
	for origin, p := range c.Logs {
		digest, err := hex.DecodeString(p.Digest)
		if err != nil || len(digest) != len(chain.Digest{}) || hex.EncodeToString(digest) != p.Digest || p.Size == 0 {
			return nil, fmt.Errorf("the position of %q is malformed", origin)
		}
	}
	return c.Logs, nil
}

func encode(logs map[string]Position) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(content{version, logs})
	return out.Bytes(), err
}

// Save makes the positions durable, if they have changed.
func (f *File) Save() error {
	if maps.Equal(f.Logs, f.saved) {
		return nil
	}
	data, err := encode(f.Logs)
	if err == nil {
		err = file.Write(f.Path, data, 0o600)
	}
	if err != nil {
		return hint.With(fmt.Errorf("saving the cursor: %w", err), "the next run delivers these rows again, with the same ids")
	}
	f.saved = maps.Clone(f.Logs)
	return nil
}

// Close lets another run use the file.
func (f *File) Close() error { return f.lock.Close() }
