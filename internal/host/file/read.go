package file

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's bytes, and refuses more than limit of them.
func Read(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than the limit of %d bytes", path, limit)
	}
	return data, nil
}

// ReadText is [Read] followed by [CleanText].
func ReadText(path string, limit int64) ([]byte, error) {
	data, err := Read(path, limit)
	return CleanText(data), err
}

// CleanText drops a byte order mark, decodes UTF-16 that has one, and turns CRLF
// and CR into LF. Line numbers stay the same.
func CleanText(data []byte) []byte {
	hasMark := len(data) > 0 && (data[0] == 0xef || data[0] >= 0xfe)
	if !hasMark && bytes.IndexByte(data, '\r') < 0 {
		return data // and spare a large file three copies
	}
	if decoded, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data); err == nil {
		data = decoded
	}
	data = bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n"))
	return bytes.ReplaceAll(data, []byte("\r"), []byte("\n"))
}
