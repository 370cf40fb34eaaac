package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
)

func TestDebianVersion(t *testing.T) {
	for version, want := range map[string]string{
		"1.2.0":                  "1.2.0",
		"1.2.0-rc.1":             "1.2.0~rc.1",
		"1.2.0-3-gabc1234":       "1.2.0+3.gabc1234",
		"1.2.0-3-gabc1234-dirty": "1.2.0+3.gabc1234+dirty",
		"0.0.0-devel":            "0.0.0~devel",
	} {
		if got := debianVersion(version); got != want {
			t.Errorf("%s became %s, want %s", version, got, want)
		}
	}
}

func TestZipIsReadableAndRepeatable(t *testing.T) {
	files, when := tree{"bin/sp-audit.exe": []byte("program"), "share/a": nil, "share/b": nil}.under("top"), time.Unix(1e9, 0).UTC()
	first, err := zipped(files, when)
	if err != nil {
		t.Fatal(err)
	}
	if second, _ := zipped(files, when); !bytes.Equal(first, second) {
		t.Error("two archives of one tree differ")
	}
	archive, err := zip.NewReader(bytes.NewReader(first), int64(len(first)))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := fs.ReadFile(archive, "top/bin/sp-audit.exe"); string(got) != "program" {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestEveryCommandHasAManualWithAnExample(t *testing.T) {
	for _, program := range []string{"sp", "sp-audit"} {
		pages, root := tree{}, commandTree(program)
		if err := (release{version: "1.0.0", time: time.Unix(1e9, 0)}).addManuals(pages, root); err != nil {
			t.Fatal(err)
		}
		var visit func(*cobra.Command)
		visit = func(cmd *cobra.Command) {
			page := pages[manDir+strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1"]
			if cmd.IsAvailableCommand() && !bytes.Contains(page, []byte(".SH EXAMPLE")) {
				t.Errorf("%s has no example", cmd.CommandPath())
			}
			for _, sub := range cmd.Commands() {
				visit(sub)
			}
		}
		visit(root)
		if page := pages[manDir+"sp-audit.1"]; !bytes.Contains(page, []byte("\n  2  wrong usage\n")) {
			t.Errorf("the exit codes lost their layout:\n%s", page)
		}
	}
}
