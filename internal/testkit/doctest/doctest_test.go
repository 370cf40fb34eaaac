package doctest

import (
	"os/exec"
	"reflect"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

var page = strings.ReplaceAll(`# Title

~~~sh
# a remark
mkdir 'a b' && cd 'a b'
NAME=example
basename "$PWD" && echo "$NAME" \
  took 17 ms >&2
false # exits 1
~~~

~~~text
a b
real took 3 ms
~~~

## Other

~~~toml
# not a heading
~~~

~~~sh
true
~~~

This is not its output:

~~~text
something
~~~
`, "~~~", "```")

func TestParse(t *testing.T) {
	blocks := Parse(strings.ReplaceAll(page, "\n", "\r\n"))
	if len(blocks) != 2 || len(blocks[0].Commands) != 4 || len(blocks[0].Output) != 2 {
		t.Fatalf("%+v", blocks)
	}
	if got, want := blocks[0].Commands[3], (Command{9, "false # exits 1", 1}); got != want {
		t.Errorf("%+v, want %+v", got, want)
	}
	if want := (Block{Heading: "Other", Commands: []Command{{24, "true", 0}}}); !reflect.DeepEqual(blocks[1], want) {
		t.Errorf("%+v, want %+v", blocks[1], want)
	}
}

func TestShellKeepsItsState(t *testing.T) {
	dir := t.TempDir()
	shell := Shell{Replace: []string{"example", "real"}, Start: func(script string) testbin.Output {
		cmd := exec.Command("sh", "-c", script)
		cmd.Dir = dir
		return testbin.Run(t, cmd)
	}}
	if got := shell.Run(t, Parse(page)[0]); got != "a b\nreal took 17 ms\n" {
		t.Errorf("printed %q", got)
	}
}

func TestCheck(t *testing.T) {
	block := Block{Output: []string{"chain: valid", "…", "", "  12  ses_k3v7  GET … (200)"}}
	for printed, matches := range map[string]bool{
		"records: 3\nchain: valid\n7 ses_abc GET https://a/b (503)\n": true,
		"chain: broken\n7 ses_abc GET https://a/b (503)\n":            false,
		"7 ses_abc GET https://a/b (503)\nchain: valid\n":             false,
		"chain: valid\n7 op_abc GET https://a/b (503)\n":              false,
		"chain: validated\n7 ses_abc GET https://a/b (503)\n":         false,
	} {
		if err := block.Check(printed); (err == nil) != matches {
			t.Errorf("%q: %v", printed, err)
		}
	}
}
