package redact

import (
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"html"
	"math/rand/v2"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"
)

const token = "tok_7Qm2xVb9LrT4kWz8NcYd5HgE3sPa6JuF"

func knowing(secrets ...string) *Redactor {
	r := new(Redactor)
	r.Add(secrets...)
	return r
}

func eachByte(format string) func(string) string {
	return func(s string) (out string) {
		for _, c := range []byte(s) {
			out += fmt.Sprintf(format, c)
		}
		return out
	}
}

func eachUnit(format string) func(string) string {
	return func(s string) (out string) {
		for _, unit := range utf16.Encode([]rune(s)) {
			out += fmt.Sprintf(format, unit)
		}
		return out
	}
}

func inBase64(alphabet *base64.Encoding, before string) func(string) string {
	return func(s string) string { return alphabet.EncodeToString([]byte(before + s + " end")) }
}

func inJSON(s string) string {
	quoted, _ := json.Marshal(s)
	return strings.ReplaceAll(string(quoted[1:len(quoted)-1]), "/", `\/`)
}

var encodings = map[string]func(string) string{
	"plain":           func(s string) string { return s },
	"base64":          inBase64(base64.StdEncoding, ""),
	"base64 offset 1": inBase64(base64.StdEncoding, "Bearer "),
	"base64 offset 2": inBase64(base64.RawURLEncoding, "u:"),
	"base64 in a URL": func(s string) string { return url.QueryEscape(inBase64(base64.StdEncoding, "u:")(s)) },
	"wrapped base64": func(s string) string {
		encoded := inBase64(base64.StdEncoding, "")(s)
		return encoded[:7] + "\r\n" + encoded[7:]
	},
	"hex":               func(s string) string { return hex.EncodeToString([]byte(s)) },
	"upper hex":         eachByte("%02X"),
	"query":             url.QueryEscape,
	"path":              url.PathEscape,
	"all percent":       eachByte("%%%02x"),
	"percent twice":     func(s string) string { return url.QueryEscape(eachByte("%%%02X")(s)) },
	"JSON":              inJSON,
	"JSON twice":        func(s string) string { return inJSON(inJSON(s)) },
	`\u`:                eachUnit(`\u%04x`),
	`\u in JSON`:        func(s string) string { return inJSON(eachUnit(`\u%04X`)(s)) },
	`\x`:                eachByte(`\x%02x`),
	"HTML":              html.EscapeString,
	"percent with JSON": func(s string) string { return eachUnit(`\u%04x`)(url.QueryEscape(s)) },
}

func TestEveryEncodingIsRemoved(t *testing.T) {
	for _, secret := range []string{token, "wJalrXUtnFEMI/K7MDENG+bPxRfiCY==", `p&ss "w0rd" \n<100%41>`, "grüße-😀-9x", "hunter2", "correct horse battery"} {
		r := knowing(secret)
		for name, encode := range encodings {
			text := "(" + encode(secret) + ")"
			got, found := r.Clean(text)
			if rest := strings.Trim(strings.ReplaceAll(got, Mark, ""), "()=%3D"); !found || rest != "" || !r.Contains(text) || r.Whole(text) == text {
				t.Errorf("%q as %s: %q became %q", secret, name, text, got)
			}
		}
	}
}

func TestTheRestOfTheTextStays(t *testing.T) {
	got, _ := knowing(token).Clean("GET /a%20b?key=" + token + "&x=1\nnext " + token + ", done")
	if want := "GET /a%20b?key=" + Mark + "&x=1\nnext " + Mark + ", done"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPartsAndMaskedFormsAreRemoved(t *testing.T) {
	r, last := knowing(token), token[len(token)-4:]
	for _, shown := range []string{
		token[:4] + "..." + last, token[:8] + "…" + last, token[:6] + strings.Repeat("*", 90) + last, token[:2] + "*" + last[2:],
		token[:4] + " ... " + last, token[:4] + "[...]" + last, token[:4] + "xxxxxx" + last, token[:4] + `\u2026` + last,
		"****" + last, "••••" + last, token[:8] + "...", token[:10] + "***", last, token[:8],
		token[:12], token[:len(token)-1], token[1:], token[len(token)-8:], token[9:30], url.QueryEscape(token[:20] + "/"),
		base64.StdEncoding.EncodeToString([]byte(token[:18])), eachByte("%c\x00")(token),
	} {
		if got, found := r.Clean("bad key (" + shown + ")"); !found || !strings.HasPrefix(got, "bad key ("+Mark) || len(got) > len("bad key ()"+Mark)+3 {
			t.Errorf("%q became %q", shown, got)
		}
	}
	got, _ := knowing("abcdefghijklmnopqrstuvwxyz").Clean("the key starting with abcd and ending in wxyz.")
	if want := "the key starting with " + Mark + " and ending in " + Mark + "."; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestNoFalseAlarms(t *testing.T) {
	r := knowing(token, "github_pat_11ABCDEFG0abcDEF123456_xyzXYZ789", "deploy-token-for-production", "sk-proj-Ab12Cd34Ef56Gh78", "x",
		"eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJzdWIiOiIxIn0.c2lnbmF0dXJlLW9uZS0xMjM0")
	for _, text := range []string{
		"tokens that start github_pat_ are fine-grained; github_pages is not; nor is github_pat_...",
		"deploy to **production**... the deploy-token expires, for production", "sk-proj-... or tok_...", "example text",
		"eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJzdWIiOiIyIn0.YW5vdGhlci1zaWduYXR1cmU", "100% \\u00 &amp &#; \\",
	} {
		if got, found := r.Clean(text); found {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestARangeOfCommitsIsNoMaskedSecret(t *testing.T) {
	const text = "index 83db48f..bf269f4, in compare/0a83db48f1...77bf269f4"
	if got, found := knowing("db7c01e55a9340c2b6de18a07c33e1f4").Clean(text); found {
		t.Errorf("got %q", got)
	}
}

// An agent that can have its words repeated tries each next character, and
// looks for one that is treated differently.
func TestAGuessCannotBeExtended(t *testing.T) {
	r := knowing(token)
	for _, form := range []string{"%s", "%s...", "%s...uF", "starting with %s"} {
		for known := len("tok_") + minPart; known < len(token)-1; known++ {
			right, _ := r.Clean(fmt.Sprintf(form, token[:known+1]))
			wrong, _ := r.Clean(fmt.Sprintf(form, token[:known]+"0"))
			if right != wrong {
				t.Errorf("after %d characters, a right guess gives %q and a wrong one %q", known, right, wrong)
			}
		}
	}
}

func TestWholeIgnoresGuesses(t *testing.T) {
	text := "rm -rf tok_anything...uF " + token[:20]
	if got := knowing(token).Whole(text); got != text {
		t.Errorf("got %q", got)
	}
}

func TestACutLeavesNoPartOfASecret(t *testing.T) {
	r := knowing(token)
	for name, encode := range encodings {
		text := "é " + strings.Repeat(encode(token)+" ", 3)
		for limit := 1; limit < len(text); limit++ {
			got, cut := r.Cut(text, limit)
			if !cut || len(got) > limit || !utf8.ValidString(got) || strings.Trim(got, "é =%3D[redact]") != "" {
				t.Fatalf("%s cut at %d: %q, %v", name, limit, got, cut)
			}
		}
	}
	if got, cut := r.Cut("short", 5); got != "short" || cut {
		t.Errorf("got %q, %v", got, cut)
	}
}

func TestRandomSecretsInRandomText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	text := func(length int) string {
		b := make([]byte, length)
		for i := range b {
			b[i] = byte('!' + random.IntN('~'-'!'+1))
		}
		return string(b)
	}
	for range 200 {
		secret := text(8 + random.IntN(50))
		r := knowing(secret)
		for name, encode := range encodings {
			encoded := encode(secret)
			if got, _ := r.Clean(text(20) + " " + encoded + " " + text(20)); strings.Contains(got, encoded[len(encoded)/2-4:len(encoded)/2+4]) {
				t.Fatalf("%q as %s survives in %q", secret, name, got)
			}
		}
	}
}

func TestJSONCleansKeysAndNumbers(t *testing.T) {
	r := knowing(token, "9876543210123")
	got := JSON(map[string]any{token: []any{json.Number("9876543210123"), json.Number("7"), true, nil, "a " + token}}, r.Whole)
	if want := (map[string]any{Mark: []any{Mark, json.Number("7"), true, nil, "a " + Mark}}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestPassingSecretsAreBounded(t *testing.T) {
	r := knowing(token)
	r.AddPassing("the-token-in-use")
	r.AddPassingWhole("the-only-signature")
	for i := range 5 * maxPassing {
		r.AddPassing(fmt.Sprintf("%08d", i))
		r.AddPassing("the-token-in-use")
	}
	for text, want := range map[string]bool{token: true, "the-token-in-use": true, "the-only-signature": true, fmt.Sprintf("%08d", 5*maxPassing-1): true, "00000000": false} {
		if r.Contains(text) != want {
			t.Errorf("Contains(%q) = %v", text, !want)
		}
	}
}

func FuzzClean(f *testing.F) {
	f.Add("a%2", `\ud83d\ude00&#x41;`, "p@ss w0rd%41")
	f.Add("***", "...\n", token)
	f.Fuzz(func(t *testing.T, before, after, secret string) {
		r := knowing(secret)
		got, found := r.Clean(before + " " + secret + " " + after)
		if secret != "" && !found || len(secret) > len(Mark) && !strings.ContainsAny(secret, "[]") && strings.Contains(got, secret) {
			t.Fatalf("%q survives in %q", secret, got)
		}
		r.Cut(before+secret+after, len(before)+1)
	})
}

func BenchmarkClean(b *testing.B) {
	r := knowing(token, "wJalrXUtnFEMI/K7MDENG+bPxRfiCY==", "correct horse battery")
	text := strings.Repeat(`{"id":1234,"title":"Fix the **parser**...","url":"https://example.com/a%20b","body":"one\ntwo"},`, 1000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		r.Clean(text)
	}
}

func BenchmarkCleanMasks(b *testing.B) {
	r := new(Redactor)
	for i := range 20 {
		r.Add(fmt.Sprint("v1.", token, i))
	}
	text := strings.Repeat("a..", 1<<16)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		r.Clean(text)
	}
}
