//go:build unix

package main

import (
	"bytes"
	"encoding/base64"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

func TestDemo(t *testing.T) {
	audit, dir := testbin.Build(t, "cmd/sp-audit"), filepath.Join(t.TempDir(), "a demo")
	testbin.Build(t, "cmd/sp")
	cmd := exec.Command(testbin.Build(t, "internal/tools/demo"), "-bin", filepath.Dir(audit), "-out", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out := testbin.Run(t, cmd)
	if out.Code != 0 || strings.Contains(out.Stdout+out.Stderr, token) {
		t.Fatalf("exit %d\n%s%s", out.Code, out.Stdout, out.Stderr)
	}
	if err := syscall.Kill(-cmd.Process.Pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("a process is left: %v", err)
	}
	testbin.Expect(t, 0, audit, "verify", filepath.Join(dir, "home"), "--store", filepath.Join(dir, "store"))

	contents := map[string][]byte{}
	err := fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			contents[name], err = os.ReadFile(filepath.Join(dir, name))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	for name, content := range contents {
		if bytes.Contains(content, []byte(token)) || bytes.Contains(content, []byte(base64.RawStdEncoding.EncodeToString([]byte(token))[:40])) {
			t.Errorf("the token is in %s", name)
		}
	}
	for name, want := range map[string]string{transcriptFile: "4f2a91c", "timeline.html": "<html", "home/vault.age": "age-encryption.org", "passphrase": "\n"} {
		if !bytes.Contains(contents[name], []byte(want)) {
			t.Errorf("%s lacks %q", name, want)
		}
	}
}

func TestDemoSparesOtherFiles(t *testing.T) {
	dir := t.TempDir()
	precious := filepath.Join(dir, "store")
	if err := os.WriteFile(precious, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	if err := prepare(dir); err == nil {
		t.Error("the folder was accepted")
	}
	if _, err := os.Stat(precious); err != nil {
		t.Error(err)
	}
}
