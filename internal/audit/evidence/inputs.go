package evidence

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
)

// An Input is a file that a verdict rests on. Its path may be hostile text.
type Input struct {
	Role   string `json:"role"`
	Path   string `json:"path"`
	Size   int64  `json:"size"`
	SHA256 string `json:"sha256,omitempty"`
	// Error says why there is no hash.
	Error string `json:"error,omitempty"`
}

// HashFile describes the file at path.
func HashFile(role, path string) Input {
	// Opening a pipe blocks, and reading it would leave nothing for the check.
	info, err := os.Stat(path)
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("%s is not a plain file", path)
	}
	var f *os.File
	if err == nil {
		f, err = os.Open(path)
	}
	if err != nil {
		return Input{Role: role, Path: path, Error: err.Error()}
	}
	defer f.Close()
	return hash(role, path, f, info.Size())
}

func hash(role, path string, content io.ReaderAt, size int64) Input {
	sum := sha256.New()
	if _, err := io.CopyN(sum, io.NewSectionReader(content, 0, size), size); err != nil {
		return Input{Role: role, Path: path, Size: size, Error: err.Error()}
	}
	return Input{Role: role, Path: path, Size: size, SHA256: hex.EncodeToString(sum.Sum(nil))}
}
