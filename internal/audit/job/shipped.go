package job

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/host/file"
)

// Shipped is the stores that a job has shipped to. The job starts no history in
// those again: an empty store is then a disk that is not mounted, or one that
// was wiped. The list only adds suspicion, and never makes a journal valid.
type Shipped struct {
	path   string
	stores []string
	all    bool // the job has run, and it is not known with which stores
}

// ReadShipped reads the list that lies beside a job's stamp.
func ReadShipped(stampPath string) *Shipped {
	s := &Shipped{path: stampPath + ".stores"}
	text, err := file.ReadText(s.path, 1<<20)
	if errors.Is(err, fs.ErrNotExist) {
		_, err := os.Lstat(stampPath) // release 1 kept only the stamp
		s.all = err == nil
	} else {
		s.all = err != nil || json.Unmarshal(text, &s.stores) != nil
	}
	return s
}

func (s *Shipped) has(store export.Store) bool {
	return s != nil && (s.all || slices.Contains(s.stores, store.String()))
}

func (s *Shipped) remember(r *Run) error {
	if s == nil {
		return nil
	}
	known := len(s.stores)
	for i, store := range r.Options.Stores {
		hasHistory := r.Stores[i].Previous > 0 || r.Stores[i].Name != ""
		if (hasHistory || s.all) && !slices.Contains(s.stores, store.String()) {
			s.stores = append(s.stores, store.String())
		}
	}
	if len(s.stores) == known {
		return nil
	}
	text, err := json.Marshal(s.stores)
	if err != nil {
		return err
	}
	return file.Write(s.path, append(text, '\n'), 0o600)
}
