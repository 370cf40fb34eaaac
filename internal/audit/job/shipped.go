package job

import (
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/host/file"
)

// Shipped is the stores that a job has shipped to. The job starts no history in
// those again: an empty store is then a disk that is not mounted, or one that
// was wiped. The list only adds suspicion, and never makes a journal valid.
type Shipped struct {
	path   string
	stores map[string]string // the origin that was last shipped, by store
	all    bool              // the job has run, and it is not known with which stores
}

// ReadShipped reads the list that lies beside a job's stamp.
func ReadShipped(stampPath string) *Shipped {
	s := &Shipped{path: stampPath + ".stores", stores: map[string]string{}}
	text, err := file.ReadText(s.path, 1<<20)
	if errors.Is(err, fs.ErrNotExist) {
		_, err := os.Lstat(stampPath) // release 1 kept only the stamp
		s.all = err == nil
	} else {
		s.all = err != nil || json.Unmarshal(text, &s.stores) != nil || s.stores == nil
	}
	return s
}

func (s *Shipped) needs(store export.Store, origin string) export.History {
	if s == nil {
		return export.NoHistory
	}
	switch last, known := s.stores[store.String()]; {
	case last == origin:
		return export.OwnHistory
	case known || s.all:
		return export.SomeHistory
	}
	return export.NoHistory
}

func (s *Shipped) remember(r *Run) error {
	if s == nil {
		return nil
	}
	stores := map[string]string{}
	maps.Copy(stores, s.stores)
	for i, store := range r.Options.Stores {
		if r.Stores[i].Previous > 0 || r.Stores[i].Name != "" {
			stores[store.String()] = r.Options.Trust.Origin
		} else if s.all {
			stores[store.String()] = ""
		}
	}
	if maps.Equal(stores, s.stores) {
		return nil
	}
	text, err := json.Marshal(stores)
	if err != nil {
		return err
	}
	return file.Write(s.path, append(text, '\n'), 0o600)
}
