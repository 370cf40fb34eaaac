// Package testvectors embeds small, frozen journals with the verdicts that a
// verifier must reach. README.md describes the same files for other languages.
package testvectors

import (
	"embed"
	"encoding/json"
	"io/fs"
)

//go:embed manifest.json all:journals
var files embed.FS

// A Vector is one entry of the manifest.
type Vector struct {
	Name  string `json:"name"`
	About string `json:"about"`

	Trust       *Trust       `json:"trust,omitempty"`
	Checkpoints []Checkpoint `json:"checkpoints,omitempty"`

	// Verdict is "valid", "broken" or "none".
	Verdict     string `json:"verdict"`
	Records     uint64 `json:"records,omitempty"`
	Cause       string `json:"cause,omitempty"`
	FirstBroken uint64 `json:"first_broken_sequence,omitempty"`
}

// A Trust names the log that a journal must be.
type Trust struct {
	Origin      string `json:"origin"`
	FirstDigest string `json:"first_digest"` // hex
}

// A Checkpoint is a size and a Merkle root to compare a journal with.
type Checkpoint struct {
	Size uint64 `json:"size"`
	Root string `json:"root"` // hex
}

// All returns every vector.
func All() []Vector {
	var vectors []Vector
	manifest, err := files.ReadFile("manifest.json")
	if err == nil {
		err = json.Unmarshal(manifest, &vectors)
	}
	if err != nil {
		panic("testvectors: " + err.Error()) // the manifest is compiled in
	}
	return vectors
}

// Journal returns the vector's journal folder.
func (v Vector) Journal() (fs.FS, error) { return fs.Sub(files, "journals/"+v.Name) }
