// Package codesign says who signed a process on macOS. It makes no system call
// of its own, so it is tested on every system.
package codesign

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"
)

// The values of event.Signing.Status.
const (
	Platform = "platform"
	Signed   = "signed"
	AdHoc    = "ad hoc"
	Unsigned = "unsigned"
	Invalid  = "invalid"
)

// Flags of a process, from XNU's cs_blobs.h.
const (
	flagValid    = 0x00000001
	flagAdHoc    = 0x00000002
	flagPlatform = 0x04000000
	flagDebugged = 0x10000000
	flagSigned   = 0x20000000
)

// Status names the flags that csops gives for CS_OPS_STATUS.
func Status(flags uint32) string {
	switch {
	case flags&flagSigned == 0:
		return Unsigned
	case flags&flagValid == 0, flags&flagDebugged != 0:
		return Invalid
	case flags&flagPlatform != 0:
		return Platform
	case flags&flagAdHoc != 0:
		return AdHoc
	}
	return Signed
}

// A Signer is what Apple's certificate chain vouches for.
type Signer struct {
	// Authority is the name on the signing certificate.
	Authority string
	// Version is that of the app bundle, if the executable is in one.
	Version string
}

// Verify returns the signer of a live process whose code directory has the given
// hash. It is empty unless Apple issued the certificate, since anyone can make
// one with any name. run starts a program and reports whether it succeeded.
//
// What codesign displays is unchecked, and a file's name can add lines to it.
// So each value is only a guess, which codesign is then asked to prove.
func Verify(pid int, executable, cdhash string, run func(program string, args ...string) (string, bool)) Signer {
	const codesign = "/usr/bin/codesign"
	process := strconv.Itoa(pid)
	proves := func(field, value string) bool {
		requirement := fmt.Sprintf(`=anchor apple generic and cdhash H"%s" and %s = "%s"`, cdhash, field, value)
		if value == "" || strings.ContainsAny(value, "\"\\\n") {
			return false
		}
		_, ok := run(codesign, "--verify", "--test-requirement", requirement, process)
		return ok
	}

	display, _ := run(codesign, "--display", "--verbose=2", process)
	_, rest, _ := strings.Cut(display, "\nAuthority=")
	authority, _, _ := strings.Cut(rest, "\n")
	if !proves("certificate leaf[subject.CN]", authority) {
		return Signer{}
	}
	signer := Signer{Authority: authority}
	if contents, inBundle := strings.CutSuffix(filepath.Dir(executable), "/Contents/MacOS"); inBundle {
		const key = "CFBundleShortVersionString"
		version, ok := run("/usr/bin/plutil", "-extract", key, "raw", "-o", "-", contents+"/Contents/Info.plist")
		if ok && proves("info["+key+"]", version) {
			signer.Version = version
		}
	}
	return signer
}
