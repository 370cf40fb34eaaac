// Package casefile writes a verdict as a report that can be filed and signed: what
// was checked, in which files, against what, by which program and when.
package casefile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/host/program"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/verify"
)

// format begins both forms of a report, so that one is known when it is met again.
const format = "spoor-verify-report-1"

// A Report is one run of verify. Much of its text is hostile.
type Report struct {
	Format   string          `json:"format"`
	Time     time.Time       `json:"time"`
	Result   string          `json:"result"`
	ExitCode int             `json:"exit_code"`
	Verdict  json.RawMessage `json:"verdict"`
	Checks   []verdict.Check `json:"checks"`

	// Root is the Merkle root over the first Size records, unless they are damaged.
	Size uint64 `json:"size,omitempty"`
	Root string `json:"root,omitempty"`

	Inputs []evidence.Input `json:"inputs"`
	Stores []store          `json:"stores"`
	// Checkpoints are those that were compared, the largest first.
	Checkpoints  []storedRoot  `json:"checkpoints"`
	SignedNote   string        `json:"signed_checkpoint,omitempty"`
	Cosignatures []cosignature `json:"cosignatures"`
	Timestamps   []stamp       `json:"timestamps"`

	Program   build  `json:"program"`
	Command   string `json:"command"`
	Directory string `json:"directory"`
	// SignerKey is the examiner's public key in PEM, if the report is signed.
	SignerKey string `json:"signer_key,omitempty"`

	facts *evidence.Verdict
}

type store struct {
	Name string `json:"name"`
	OK   bool   `json:"answered"`
}

type storedRoot struct {
	Name string `json:"name"`
	Size uint64 `json:"size"`
	Root string `json:"root"`
}

type cosignature struct {
	Witness string    `json:"witness"`
	Time    time.Time `json:"time"`
}

type stamp struct {
	Size      uint64    `json:"size"`
	ExistedBy time.Time `json:"existed_by"`
}

type build struct {
	Version string `json:"version"`
	SHA256  string `json:"sha256"`
}

var results = map[int]string{exit.OK: "valid", exit.Failure: "broken", exit.NoVerdict: "no-verdict", exit.Short: "short"}

// New describes a verdict on the inputs, which the words of command repeat.
func New(v *evidence.Verdict, inputs []evidence.Input, command []string) (*Report, error) {
	var encoded bytes.Buffer
	if err := v.WriteJSON(&encoded); err != nil {
		return nil, err
	}
	directory, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	r := &Report{
		Format: format, Time: time.Now().UTC().Truncate(time.Second), Result: results[v.ExitCode()], ExitCode: v.ExitCode(),
		Verdict: encoded.Bytes(), Checks: v.Checks(), Inputs: inputs,
		Stores: []store{}, Checkpoints: []storedRoot{}, Cosignatures: []cosignature{}, Timestamps: []stamp{},
		Program: thisBuild(), Command: shellLine(command), Directory: directory, facts: v,
	}
	r.addBasis(v)
	return r, nil
}

func (r *Report) addBasis(v *evidence.Verdict) {
	var compared []verify.Checkpoint
	size, root := v.Head.Size, v.Root
	if v.Stored != nil {
		compared = slices.Clone(v.Stored.Checkpoints)
	} else if c, err := checkpoint.Parse(v.Signed); err == nil {
		compared = []verify.Checkpoint{{Size: c.Size, Root: c.Root, Name: "in the bundle"}}
		size, root = c.Size, c.Root
	}
	if v.Valid() && size > 0 {
		r.Size = size
		r.Root = root.String()
	}
	slices.SortStableFunc(compared, func(a, b verify.Checkpoint) int { return cmp.Compare(b.Size, a.Size) })
	for _, c := range compared {
		r.Checkpoints = append(r.Checkpoints, storedRoot{c.Name, c.Size, c.Root.String()})
	}
	r.SignedNote = string(v.Signed)
	for _, s := range v.Stores {
		r.Stores = append(r.Stores, store(s))
	}
	for _, c := range v.Cosignatures {
		r.Cosignatures = append(r.Cosignatures, cosignature{c.Witness, c.Time.UTC()})
	}
	if v.Timestamp.Size > 0 {
		r.Timestamps = append(r.Timestamps, stamp{v.Timestamp.Size, v.Timestamp.Time})
	}
}

// thisBuild leaves the hash empty for a program that may be run and not read.
func thisBuild() build {
	path, _ := os.Executable()
	return build{program.Version(), evidence.HashFile("program", path).SHA256}
}

// shellLine quotes for a POSIX shell.
func shellLine(words []string) string {
	const plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,+@="
	quoted := slices.Clone(words)
	for i, word := range words {
		if word == "" || strings.Trim(word, plain) != "" {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// JSON returns the report as one object.
func (r *Report) JSON() ([]byte, error) {
	encoded, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	var indented bytes.Buffer
	err = json.Indent(&indented, safetext.JSON(encoded), "", "  ")
	return append(indented.Bytes(), '\n'), err
}

// IsReport reports whether the plain file at path is one.
func IsReport(path string) bool {
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	start := make([]byte, 256)
	n, _ := f.Read(start) // an unreadable file is none
	return bytes.Contains(start[:n], []byte(`"`+format+`"`))
}
