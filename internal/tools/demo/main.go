//go:build unix

// Command demo tells Spoor's whole story with the real binaries, and fails if
// any step turns out otherwise than it should.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

// marker shows that a folder is an earlier demo's, whose files may be replaced.
const marker = ".spoor-demo"

// products is everything that the demo makes in its folder.
var products = []string{
	"home", "passphrase", "store", "timeline.html", "catalog.toml", "ca.pem", "token",
	"backup", "tampered", "rolled-back", "audited", "fleet", "monitor-state", transcriptFile,
}

func main() {
	bin := flag.String("bin", "bin", "the `folder` that holds sp and sp-audit")
	out := flag.String("out", "demo-out", "the `folder` to work in")
	asAgent := flag.Bool("agent", false, "be the demo's MCP client")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	var err error
	if *asAgent {
		err = runAgent(ctx)
	} else {
		err = run(ctx, *bin, *out)
	}
	cancel()
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo failed:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, bin, out string) error {
	bin, binErr := filepath.Abs(bin)
	dir, dirErr := filepath.Abs(out)
	if err := errors.Join(binErr, dirErr, prepare(dir)); err != nil {
		return err
	}
	// The commands are printed as they run, so they find their files by these.
	err := errors.Join(os.Chdir(dir), os.Setenv("PATH", bin+string(os.PathListSeparator)+os.Getenv("PATH")),
		os.Setenv("SPOOR_HOME", filepath.Join(dir, "home")), os.Unsetenv("SPOOR_STORE"))
	if err != nil {
		return err
	}
	s := &stage{ctx: ctx}
	defer s.close()
	tell(s)
	if s.err == nil {
		fmt.Printf("\nOpen %s in a browser. The home is intact, and 'passphrase' beside it opens it.\n", filepath.Join(out, "timeline.html"))
	}
	return s.err
}

// prepare never removes a file that the demo did not make.
func prepare(dir string) error {
	_, err := os.Stat(filepath.Join(dir, marker))
	ours := err == nil
	for _, name := range products {
		path := filepath.Join(dir, name)
		if _, err := os.Lstat(path); err == nil && !ours {
			return fmt.Errorf("%s exists and is not from an earlier demo; give another folder with DEMO=DIR", path)
		}
		if err := os.RemoveAll(path); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, marker), nil, 0o600)
}
