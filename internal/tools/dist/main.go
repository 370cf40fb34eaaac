// Command dist packages Spoor. The Makefile runs it from the top of the checkout.
//
//	dist [flags] release DIR     archives, Debian packages and their checksums
//	dist [flags] install PREFIX  the programs in bin/, with manuals and completions
//
// Its output depends only on the source, the Go version and the flags.
package main

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"time"
)

// A release is what all packages of one version share.
type release struct {
	version string
	time    time.Time // of every file
	stamp   string    // linker flags that set --version
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "dist:", err)
		os.Exit(1)
	}
}

func run() error {
	var r release
	flag.StringVar(&r.version, "version", "v0.0.0-devel", "the version")
	flag.StringVar(&r.stamp, "stamp", "", "linker flags that set the version")
	epoch := flag.Int64("time", 0, "the time of every file, in seconds since 1970")
	platforms := flag.String("platforms", allPlatforms, "the OS/ARCH pairs to release")
	flag.Parse()
	// A zip file cannot hold an earlier time.
	r.version, r.time = strings.TrimPrefix(r.version, "v"), time.Unix(max(*epoch, 315532800), 0).UTC()
	switch {
	case flag.NArg() == 2 && flag.Arg(0) == "release":
		return r.writeAll(flag.Arg(1), strings.Fields(strings.ReplaceAll(*platforms, ",", " ")))
	case flag.NArg() == 2 && flag.Arg(0) == "install":
		return r.install(flag.Arg(1))
	}
	return errors.New("usage: dist [flags] release DIR | install PREFIX")
}
