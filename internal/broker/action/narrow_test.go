package action

import (
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
)

const posting = "[actions.a]\ncredential = 'c'\nmethod = 'POST'\nurl = 'https://api.example.com/'\n"

func TestAShellNeverRunsAnArgument(t *testing.T) {
	for argv, refused := range map[string]bool{
		`"sh", "-ce", "echo {x}"`:                    true,
		`"sh", "-Ec", "echo {x}"`:                    true,
		`"sudo", "bash", "-c", "--", "echo {x}"`:     true,
		`"bash", "-c", "-eo", "pipefail", "cat {x}"`: true,
		`"sh", "-ce", 'echo "$1"', "sh", "{x}"`:      false,
		`"grep", "-c", "--", "{x}", "log"`:           false,
	} {
		_, err := Compile(catalog.Source{Text: "[commands.c]\nargs.x = { type = 'string' }\nargv = [" + argv + "]"})
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "as code") {
			t.Errorf("%s: got %v", argv, err)
		}
	}
}

func TestANestedPatternTakesOnlyStrings(t *testing.T) {
	c := mustCompile(t, posting+`json.x = "{x}"
args.x = { type = "object", properties = { names = { type = "array", items = { pattern = "^[a-z]+$" } }, id = { format = "uuid" } } }`)
	for args, valid := range map[string]bool{
		`{"x":{"names":["a"]}}`: true, `{"x":{"names":[{"$ne":"A!"}]}}`: false, `{"x":{"id":["any thing"]}}`: false,
	} {
		if _, err := c.Bind("a", []byte(args)); (err == nil) != valid {
			t.Errorf("%s: got %v", args, err)
		}
	}
}

func TestSmallArgumentsCannotGrowWithoutBound(t *testing.T) {
	c := mustCompile(t, posting+"query.'filter[labels][any_of][]' = '{x}'\nargs.x = { type = 'array' }")
	call, err := c.Bind("a", []byte(`{"x":[`+strings.Repeat("1,", 16000)+`1]}`))
	if err == nil || len(call.ShownDestination) > 100 {
		t.Errorf("got %v, and a destination of %d bytes", err, len(call.ShownDestination))
	}
	if _, err := Compile(catalog.Source{Text: posting + "json.x = '{x}'\nargs.x = { format = 'regex' }"}); err == nil {
		t.Error("an agent can have a regular expression compiled")
	}
}

func TestAllOfRefusesUnknownFieldsToo(t *testing.T) {
	c := mustCompile(t, posting+`json.x = "{x}"
args.x = { type = "object", allOf = [{ properties.a.type = "integer" }, { properties.b = { type = "object", properties.c.type = "integer" } }] }`)
	for args, valid := range map[string]bool{
		`{"x":{"a":1,"b":{"c":2}}}`: true, `{"x":{"a":1,"admin":true}}`: false, `{"x":{"b":{"admin":true}}}`: false,
	} {
		if _, err := c.Bind("a", []byte(args)); (err == nil) != valid {
			t.Errorf("%s: got %v", args, err)
		}
	}
}
