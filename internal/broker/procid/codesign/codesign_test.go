package codesign

import (
	"strings"
	"testing"
)

func TestStatus(t *testing.T) {
	for flags, want := range map[uint32]string{
		0x00000000: Unsigned,
		0x00000001: Unsigned,
		0x22020203: AdHoc,
		0x22010301: Signed,
		0x26014b01: Platform,
		0x22010300: Invalid,
		0x32010301: Invalid,
	} {
		if got := Status(flags); got != want {
			t.Errorf("flags %#x are %q, want %q", flags, got, want)
		}
	}
}

func TestOnlyWhatCodesignProvesIsNamed(t *testing.T) {
	const genuine = "Developer ID Application: Example Inc (ABCDE12345)"
	for name, c := range map[string]struct {
		executable, displayed, plist string
		want                         Signer
	}{
		"a tool":                 {"/usr/local/bin/x", genuine, "1.2", Signer{Authority: genuine}},
		"an app":                 {"/X.app/Contents/MacOS/X", genuine, "1.2", Signer{genuine, "1.2"}},
		"an edited Info.plist":   {"/X.app/Contents/MacOS/X", genuine, "9.9", Signer{Authority: genuine}},
		"a home-made name":       {"/X.app/Contents/MacOS/X", "Software Signing", "1.2", Signer{}},
		"a name that is a claim": {"/usr/local/bin/x", genuine + `" or always or info[x] = "`, "", Signer{}},
	} {
		got := Verify(42, c.executable, "abcd", func(program string, args ...string) (string, bool) {
			switch args[0] {
			case "--display":
				return "Executable=" + c.executable + "\nAuthority=" + c.displayed + "\nAuthority=Apple Root CA", true
			case "-extract":
				return c.plist, args[len(args)-1] == "/X.app/Contents/Info.plist"
			}
			claim, bound := strings.CutPrefix(args[2], `=anchor apple generic and cdhash H"abcd" and `)
			return "", bound && args[3] == "42" && program == "/usr/bin/codesign" &&
				(strings.HasPrefix(claim, `certificate leaf[subject.CN] = "`+genuine+`"`) || claim == `info[CFBundleShortVersionString] = "1.2"`)
		})
		if got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}
