package views

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

func writeHaystack(t *testing.T) *script.Journal {
	j := script.New(t, 0)
	s := j.ConnectIn("/src/billing", "ses_a", "/usr/bin/editor", "Claimed-Name")
	for _, call := range [][2]string{
		{"op_deep", `{"items":["` + strings.Repeat("x", 100_000) + `",{"token":"before tok_Deep/1 after"}]}`},
		{"op_escaped", `{"v":"\u0074ok_esc\/\u00c4\ud83d\ude00"}`},
		{"op_nested", `{"stdout":"log: {\"v\":\"tok_nested\\u003d\\\"q\"}"}`},
		{"op_key", `{"tok_key":9007199254740995,"state":"odd"}`},
		{"op_hostile", `"tok_hostile\u001b[2J\n 9 forged"`},
	} {
		s.Intend(call[0], script.Request("status", "a"))
		s.Complete(call[0], call[1])
	}
	request := script.Request("upload", "a")
	request.Args = json.RawMessage(`{"text":"tok_sent"}`)
	s.Record(event.Event{Type: event.Queued, Operation: "op_args", Request: request})
	s.Call("op_args", request)
	s.End("idle")
	j.Connect("ses_b", "/b", "b").End("idle")
	j.Record(event.Event{Type: event.Change, Changes: []string{"rotated tok_change"}})
	j.Close()
	return j
}

func TestGrepSaysWhereTheTextIs(t *testing.T) {
	t.Parallel()
	j := writeHaystack(t)
	for text, want := range map[string]string{
		"TOK_DEEP/1":       "op_deep result.body.items[1].token",
		`tok_deep\/1`:      "op_deep result.body.items[1].token",
		"tok_esc/ä😀":       "op_escaped result.body.v",
		`tok_nested="q`:    "op_nested result.body.stdout",
		"tok_key":          "op_key result.body.tok_key",
		"9007199254740995": "op_key result.body.tok_key",
		`"state":"odd"`:    "op_key result.body",
		"tok_sent":         "op_args request.args.text",
		"claimed-name":     "session-start claimed.name",
		"tok_change":       "change changes[0]",
		"duration_ms":      "", // the names of our own fields are in every record
		"tok_absent":       "",
	} {
		var got []string
		for _, r := range parseRows(t, view(t, j, 0, "timeline", "--json", "--grep", text).Stdout) {
			name, isOperation := r["operation_id"].(string)
			if !isOperation {
				name = r["type"].(string)
			}
			for _, hit := range r["hits"].([]any) {
				got = append(got, name, hit.(map[string]any)["field"].(string))
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s was found in %q, want %q", text, got, want)
		}
	}
}

func TestGrepInEveryViewAndFormat(t *testing.T) {
	t.Parallel()
	j := writeHaystack(t)
	for _, args := range []string{"sessions", "actions", "timeline", "sessions --json", "actions --json",
		"sessions --format csv", "actions --format csv", "timeline --format csv", "timeline --format html"} {
		out := view(t, j, 0, append(strings.Fields(args), "--grep", "tok_deep")...).Stdout
		expectText(t, out, "before tok_Deep/1 after")
		if strings.Contains(out, "ses_b") || strings.Contains(out, "op_key") {
			t.Errorf("%s kept other rows:\n%s", args, out)
		}
	}
	expectText(t, view(t, j, 0, "actions", "--grep", "tok_hostile").Stdout,
		`found in record 14, result.body: tok_hostile\x1b[2J\n 9 forged`, "agent /usr/bin/editor in /src/billing")
	expectRows(t, view(t, j, 0, "actions", "--json", "--grep", "/src/billing", "--action", "upload"), "operation_id", "op_args")
	expectRows(t, view(t, j, 0, "sessions", "--json", "--grep", "claimed-name"), "session_id", "ses_a")
	expectRows(t, view(t, j, 0, "sessions", "--json", "--grep", "tok_deep", "--action", "upload"), "session_id")
}

func TestGrepFile(t *testing.T) {
	t.Parallel()
	j, path := writeHaystack(t), filepath.Join(t.TempDir(), "texts")
	search := func(code int, content string) testbin.Output {
		must.OK(t, os.WriteFile(path, []byte(content), 0o600))
		return view(t, j, code, "actions", "--json", "--grep-file", path)
	}
	expectRows(t, search(0, "\ufefftok_deep \r\n\r\ntok_key"), "operation_id", "op_deep", "op_key")
	expectText(t, search(2, " \n").Stderr, "is empty")
	expectText(t, search(2, "t\x00o\x00k\x00").Stderr, "is not text")

	cmd := command(t, reading(j, "actions", "--grep-file", "-")...)
	cmd.Stdin = strings.NewReader("tok_absent\n")
	out := testbin.Run(t, cmd)
	expectText(t, out.Stdout, "only: a search for 1 text", "no operations to show")
	if out.Code != 0 || strings.Contains(out.Stdout+out.Stderr, "tok_absent") {
		t.Errorf("%+v", out)
	}
}
