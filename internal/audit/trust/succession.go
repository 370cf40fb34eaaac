package trust

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/verify"
)

// SuccessionFile is where "sp recover" leaves word of a home's earlier logs, for
// the next export to ship.
const SuccessionFile = "succession.json"

const maxSuccessionBytes = 1 << 20

type successionFile struct {
	Origin       string        `json:"origin"`
	Predecessors []predecessor `json:"predecessors"` // oldest first
}

type predecessor struct {
	Origin string       `json:"origin"`
	Size   uint64       `json:"size"`
	Root   string       `json:"root"`
	Cause  verify.Cause `json:"cause,omitempty"`
}

// ReadSuccessions returns none if the home has no such file for this origin.
func ReadSuccessions(h home.Home, origin string) ([]export.Succession, error) {
	text, err := file.ReadText(h.Path(SuccessionFile), maxSuccessionBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	malformed := fmt.Errorf("%s is not as 'sp recover' wrote it", h.Path(SuccessionFile))
	var saved successionFile
	if json.Unmarshal(text, &saved) != nil {
		return nil, malformed
	}
	var successions []export.Succession
	for _, p := range saved.Predecessors {
		root, err := hex.DecodeString(p.Root)
		knownCause := p.Cause == "" || p.Cause.Meaning() != ""
		if err != nil || len(root) != chain.DigestBytes || chain.CheckOriginName(p.Origin) != nil || !knownCause {
			return nil, malformed
		}
		successions = append(successions, export.Succession{Predecessor: p.Origin, Size: p.Size, Root: chain.Digest(root), Cause: p.Cause})
	}
	if saved.Origin != origin {
		return nil, nil
	}
	return successions, nil
}

// WriteSuccessions writes the file of the log with this origin.
func WriteSuccessions(h home.Home, origin string, successions []export.Succession) error {
	saved := successionFile{Origin: origin}
	for _, s := range successions {
		saved.Predecessors = append(saved.Predecessors, predecessor{s.Predecessor, s.Size, s.Root.String(), s.Cause})
	}
	text, err := json.MarshalIndent(saved, "", "  ")
	if err != nil {
		return err
	}
	return file.Write(h.Path(SuccessionFile), append(text, '\n'), 0o644)
}
