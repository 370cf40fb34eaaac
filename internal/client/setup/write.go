package setup

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/spoor-audit/spoor/internal/host/file"
)

// Claude Code keeps its history in the same file, which reaches tens of megabytes.
const maxConfig = 128 << 20

// Write merges the launch into the file at path, atomically, and reports
// whether that changed it. On an error the file is as it was.
func (t Target) Write(path string, l Launch) (changed bool, err error) {
	if err := l.check(); err != nil {
		return false, err
	}
	current, err := readConfig(path)
	if err != nil {
		return false, err
	}
	merged, err := t.mergeAsSaved(current.text, l)
	if err != nil {
		return false, fmt.Errorf("cannot merge into %s: %w", path, err)
	}
	if bytes.Equal(merged, current.text) {
		return false, nil
	}
	if current.mode&0o200 == 0 {
		return false, fmt.Errorf("%s is read-only", path)
	}
	if err := os.MkdirAll(filepath.Dir(current.path), 0o700); err != nil {
		return false, err
	}
	if now, err := readConfig(path); err != nil || !bytes.Equal(now.text, current.text) {
		return false, errors.Join(fmt.Errorf("%s changed meanwhile; quit the client first", path), err)
	}
	return true, file.Write(current.path, merged, current.mode)
}

type config struct {
	path string // with links followed, so that one into a dotfiles folder survives
	mode fs.FileMode
	text []byte
}

func readConfig(path string) (config, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return config{path: path, mode: 0o600}, nil
	}
	path, err := filepath.EvalSymlinks(path)
	if err != nil {
		return config{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return config{}, err
	}
	if !info.Mode().IsRegular() {
		return config{}, fmt.Errorf("%s is not a plain file", path)
	}
	text, err := file.Read(path, maxConfig)
	return config{path, info.Mode().Perm(), text}, err
}

// mergeAsSaved keeps a byte order mark and CRLF line ends.
func (t Target) mergeAsSaved(saved []byte, l Launch) ([]byte, error) {
	if !utf8.Valid(saved) {
		return nil, errors.New("it is not saved as UTF-8")
	}
	const bom = "\uFEFF"
	lf, crlf := []byte("\n"), []byte("\r\n")
	text, hasBOM := bytes.CutPrefix(saved, []byte(bom))
	allCRLF := bytes.Contains(text, crlf) && bytes.Count(text, crlf) == bytes.Count(text, lf)
	if allCRLF {
		text = bytes.ReplaceAll(text, crlf, lf)
	}
	text, err := t.merge(text, l)
	if allCRLF {
		text = bytes.ReplaceAll(text, lf, crlf)
	}
	if hasBOM {
		text = append([]byte(bom), text...)
	}
	return text, err
}
