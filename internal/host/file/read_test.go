package file

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestClean(t *testing.T) {
	for _, in := range []string{"a\nb\n", "\xef\xbb\xbfa\r\nb\r\n", "a\rb\r", "\xff\xfea\x00\r\x00\n\x00b\x00\n\x00", "\xfe\xff\x00a\x00\n\x00b\x00\n"} {
		if got := string(CleanText([]byte(in))); got != "a\nb\n" {
			t.Errorf("CleanText(%q) = %q", in, got)
		}
	}
}

func TestLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	if err := os.WriteFile(path, []byte("1234"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadText(path, 4); err != nil {
		t.Error(err)
	}
	if _, err := ReadText(path, 3); err == nil || !strings.Contains(err.Error(), "limit of 3") {
		t.Errorf("got %v", err)
	}
}
