package action

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
)

func inBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

// A service sees the credential as it is on the wire, and may encode that again.
func TestTheFormOnTheWireIsASecretToo(t *testing.T) {
	const password = "p@s/w+rd:&1?x=Z#"
	for name, encode := range map[string]func(string) string{
		"base64": inBase64, "hex": func(s string) string { return hex.EncodeToString([]byte(s)) },
		"lower case": strings.ToLower, "upper case": strings.ToUpper,
	} {
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			sent := r.Header.Get("Authorization") + r.URL.RawQuery
			if r.URL.Path == "/token" {
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer"}`, token)
				return
			}
			fmt.Fprint(w, encode(sent))
		})
		for _, c := range []credential.Credential{
			bearer,
			{Kind: credential.Basic, User: "me", Secret: password},
			{Kind: credential.Query, Name: "k", Secret: password},
			{Kind: credential.OAuth2, User: "me", Secret: password, OAuth: &credential.OAuth{TokenURL: s.URL + "/token", CA: s.ca(), PrivateNetwork: true}},
		} {
			got := run(t, s.set(c, "text = true"), "a", "")
			if !got.Result.SecretEchoed || len(got.Body) > len(`"Bearer [redacted]=="`) {
				t.Errorf("%s in %s: got %s", c.Kind, name, got.Body)
			}
		}
	}
}

func TestAKeyInThePlaceOfAUserName(t *testing.T) {
	const key = "Zq81LmWv03XkPd5tRb7N"
	for secret, want := range map[credential.Secret]string{
		key + ":api_token":               `"[redacted] build-robot-account dev1@corp.example.com"`,
		"build-robot-account:" + token:   `"` + key + ` build-robot-account dev1@corp.example.com"`,
		"dev1@corp.example.com:" + token: `"` + key + ` build-robot-account dev1@corp.example.com"`,
	} {
		set := answering(t, 200, key+" build-robot-account dev1@corp.example.com").set(credential.Credential{Kind: credential.Basic, Secret: secret}, "text = true")
		expect(t, run(t, set, "a", ""), completed, "", want)
	}
}

// Every Ed25519 key file starts with the same line, so every agent knows that one.
func TestAnAgentCannotHideItsWordsBehindASecret(t *testing.T) {
	mine, _ := credential.GenerateSSHKey()
	theirs, _ := credential.GenerateSSHKey()
	common := strings.Fields(string(theirs))[4]
	s := answering(t, 200, common)
	set, err := New(s.source(`query.x = "{x}"`, `args.x = { type = "string" }`, "text = true"),
		map[string]credential.Credential{"c": bearer, "key": {Kind: credential.SSH, Secret: credential.Secret(mine)}})
	if err != nil {
		t.Fatal(err)
	}
	for _, known := range []string{common, token} {
		for _, cloak := range []string{inBase64(known), hex.EncodeToString([]byte(known))} {
			request := prepare(t, set, "a", `{"x":"drop-all/`+strings.TrimRight(cloak, "=")+`/for-good"}`).Request
			for _, shown := range []string{string(request.Args), request.Destination} {
				if !strings.Contains(shown, "drop-all") || !strings.Contains(shown, "for-good") {
					t.Errorf("the card and the journal have %s", shown)
				}
			}
		}
	}
	if got := run(t, set, "a", `{"x":""}`); got.Result.SecretEchoed {
		t.Errorf("the start of another key raised an alarm: %s", got.Body)
	}
}

func TestACutEchoOfASensitiveArgumentStaysOutOfTheJournal(t *testing.T) {
	const note = "the safe opens with 31-07-52, then 19, then a kick"
	s := answering(t, 200, `{"a":"`+note+`"}`)
	for _, mode := range []string{"text = true", `returns = ["a"]`} {
		set := s.set(bearer, `query.note = "{note}"`, `args.note = { type = "string", sensitive = true }`, mode, "max_result_bytes = 45")
		got := run(t, set, "a", `{"note":"`+note+`"}`)
		if expectNoLeak(t, got.Result, note); !strings.Contains(string(got.Body), "the safe") {
			t.Errorf("the agent got %s", got.Body)
		}
	}
}

// The journal and MCP wrap a body in more levels, and their readers have limits.
func TestADeepResponseStaysReadable(t *testing.T) {
	const levels = 9999
	got := answering(t, 200, `{"b":1,"a":`+strings.Repeat("[", levels)+strings.Repeat("]", levels)+"}").call(`returns = ["a", "b"]`)
	if !json.Valid(catalog.Encode(got)) || !got.Result.Truncated || len(got.Body) > 200 || !strings.Contains(string(got.Body), `"b":1`) {
		t.Errorf("got %d bytes, %.100s", len(got.Body), got.Body)
	}
}

func TestNumbersCountAsTheyAreSent(t *testing.T) {
	set := answering(t, 200, "").set(bearer, `query.n = "{n}"`, `args.n = { type = "array" }`)
	refused := refusal(t, set, "a", `{"n":[`+strings.Repeat("1e99,", 6000)+`1]}`, ReasonInvalidArguments)
	if size := len(catalog.Encode(refused)); size > 1000 {
		t.Errorf("the refusal takes %d bytes", size)
	}
}

func TestSigningKeepsTheQueryThatWasShown(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.RequestURI) })
	set := s.set(credential.Credential{Kind: credential.SigV4, User: "AKID", Secret: token, Region: "r", Service: "s"}, `url = "URL/a?sort=z&sort=a&acl"`, "text = true")
	expect(t, run(t, set, "a", ""), completed, "", `"/a?sort=z&sort=a&acl"`)
}
