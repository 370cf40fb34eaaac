package action

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/action/httpaction"
	"github.com/spoor-audit/spoor/internal/broker/action/redact"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
)

func escaped(format, text string) (out string) {
	for _, c := range text {
		out += fmt.Sprintf(format, c)
	}
	return out
}

func TestAnEchoedSecretIsRemovedAndFlagged(t *testing.T) {
	for _, echo := range []string{
		`"` + token + `"`, `{"` + token + `":1}`, `{"` + escaped(`\u%04x`, token) + `":1}`, `["` + escaped(`\\u%04x`, token) + `"]`, `"` + escaped("%%%02X", token) + `"`,
		`"` + base64.StdEncoding.EncodeToString([]byte("Bearer "+token)) + `"`, `"` + token[:7] + `\u2026` + token[len(token)-4:] + `"`,
	} {
		for _, status := range []int{200, 401} {
			s := answering(t, status, `{"echo":`+echo+`,"state":"fine"}`)
			for _, mode := range []string{`returns = ["echo", "state"]`, `returns = ["*"]`, "text = true"} {
				got := s.call(mode)
				if expectNoLeak(t, got, token); !got.Result.SecretEchoed || !strings.Contains(string(got.Body), "[redacted]") || !strings.Contains(string(got.Body), "fine") {
					t.Errorf("%s with %s: got %s, %+v", echo, mode, got.Body, got.Result)
				}
			}
		}
	}
}

func TestASecretThatTheAgentNeverGetsIsFlaggedToo(t *testing.T) {
	inHeader := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("X-Echo", token) })
	for _, got := range []Outcome{inHeader.call("text = true"), answering(t, 200, `{"a":1,"echo":"`+token+`"}`).call(`returns = ["a"]`)} {
		if expectNoLeak(t, got, token); !got.Result.SecretEchoed {
			t.Errorf("got %+v", got.Result)
		}
	}
}

func TestTruncationLeaksNothing(t *testing.T) {
	s := answering(t, 200, `{"a":"`+strings.Repeat(token+" ", 1500)+`"}`)
	for _, limit := range []int{11, 13, 17, 29, 48, 50, 20000} {
		for _, mode := range []string{`returns = ["a"]`, "text = true"} {
			expectNoLeak(t, s.call(mode, fmt.Sprint("max_result_bytes = ", limit)), token)
		}
		expectNoLeak(t, s.call(`returns = ["a"]`, fmt.Sprint("max_response_bytes = ", limit)), token)
	}
}

// Removing a long word makes room, which the cut end of a string must not fill.
func TestStringThatIsReadInPartLeaksNothing(t *testing.T) {
	const limit = 100
	for shown := 1; shown < len(token); shown++ {
		word := token[:20] + strings.Repeat("a", limit+redact.Margin-20-shown-1)
		got := answering(t, 200, `{"a":"`+word+" "+token+`"}`).call(`returns = ["a"]`, fmt.Sprint("max_result_bytes = ", limit))
		if expect(t, got, completed, "", `{"a":"[redacted]…"}`); !got.Result.Truncated || !got.Result.SecretEchoed {
			t.Errorf("got %+v", got.Result)
		}
	}
}

// A fragment is too short for the redactor, so it shows if any text is passed on.
func TestErrorsQuoteNeitherTheServerNorTheURL(t *testing.T) {
	fragment := token[14:21]
	for raw, reason := range map[string]string{
		"":                              "connection",
		fragment + "\r\n\r\n":           "contract",
		"HTTP/1.1 " + fragment + "\r\n": "contract",
		"HTTP/1.1 200 OK\r\nContent-Length: " + fragment + "\r\n\r\n":        "contract",
		"HTTP/1.1 200 OK\r\nContent-Encoding: br\r\n\r\n" + fragment:         "contract",
		"HTTP/1.1 200 OK\r\nContent-Encoding: gzip\r\n\r\n12345" + fragment:  "contract",
		"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n" + fragment:           "connection",
		"HTTP/1.1 302 Found\r\nLocation: https://" + fragment + ":x\r\n\r\n": "redirect",
		"HTTP/1.1 500 " + fragment + "\r\n\r\n":                              httpaction.ReasonStatus,
	} {
		set := sending(t, raw).set(credential.Credential{Kind: credential.Query, Name: "key", Secret: token}, "text = true", "redirects = true")
		plan := prepare(t, set, "a", "")
		got := set.Run(t.Context(), plan)
		if expectNoLeak(t, []any{got, plan.Request}, token); got.Reason != reason {
			t.Errorf("%q: got %+v, want %s", raw, got.Result, reason)
		}
	}
}

func TestEveryKnownSecretIsRemoved(t *testing.T) {
	const other, rotated = "other_Zq81LmWv03XkPd", "rotated_Hn52BcRt77YeUa"
	s := answering(t, 200, token+" "+other+" "+rotated)
	source := s.source("text = true")
	set, err := newSet(t, source, bearer).Update(source, map[string]credential.Credential{
		"c": {Kind: credential.Bearer, Secret: rotated}, "unused": {Kind: credential.Query, Secret: other},
	})
	if err != nil {
		t.Fatal(err)
	}
	expect(t, run(t, set, "a", ""), completed, "", `"[redacted] [redacted] [redacted]"`)
}

func TestASecretFromTheAgentIsNotJournalled(t *testing.T) {
	set := answering(t, 200, "").set(bearer, `url = "URL/{x}"`, `args.x = { type = "string" }`)
	expectNoLeak(t, []any{
		prepare(t, set, "a", `{"x":"`+token+`"}`).Request, set.Redact("my " + token),
		refusal(t, set, "a", `{"`+token+`":1}`, ReasonInvalidArguments),
		refusal(t, set, strings.Repeat("a", maxName-12)+token, "", ReasonUnknownAction),
	}, token)
}

func TestASensitiveArgumentStaysOutOfTheJournal(t *testing.T) {
	const pin = "open sesame!"
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.FormValue("pin"), "|", r.RequestURI) })
	set := s.set(bearer, `query.pin = "{pin}"`, `args.pin = { type = "string", sensitive = true }`, "text = true")
	plan := prepare(t, set, "a", `{"pin":"`+pin+`"}`)
	got := set.Run(t.Context(), plan)
	expect(t, got, completed, "", `"open sesame!|/a?pin=open%20sesame%21"`)
	if expectNoLeak(t, []any{plan.Request, got.Result}, pin); string(plan.Request.Args) != `{"pin":"[12 bytes]"}` || got.Result.SecretEchoed {
		t.Errorf("got %s, %+v", plan.Request.Args, got.Result)
	}
}
