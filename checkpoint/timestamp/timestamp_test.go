package timestamp_test

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/mod/sumdb/note"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/checkpoint/timestamp"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/tsatest"
)

var (
	sample = checkpoint.Checkpoint{Origin: "example.com/laptop", Size: 184, Root: chain.Digest{1}}
	noon   = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
)

func TestSoundToken(t *testing.T) {
	authority := tsatest.New(t)
	token := authority.Token(sample, tsatest.Faults{Time: noon, Accuracy: time.Minute})
	stamp, err := timestamp.Check(token, sample, authority.Roots)
	if want := (timestamp.Stamp{Size: 184, Time: noon, Accuracy: time.Minute}); stamp != want || err != nil {
		t.Fatalf("got %v, %v", stamp, err)
	}
	for _, other := range []checkpoint.Checkpoint{
		{Origin: "example.com/other", Size: 184, Root: sample.Root},
		{Origin: sample.Origin, Size: 185, Root: sample.Root},
		{Origin: sample.Origin, Size: 184},
	} {
		if _, err := timestamp.Check(token, other, authority.Roots); !errors.Is(err, timestamp.ErrBadToken) {
			t.Errorf("for %v: %v", other, err)
		}
	}
}

func TestTokenOutlivesItsCertificate(t *testing.T) {
	authority := tsatest.New(t)
	var token []byte
	synctest.Test(t, func(*testing.T) { // in which it is the year 2000
		token = authority.Token(sample, tsatest.Faults{Expiry: time.Now().AddDate(1, 0, 0)})
	})
	if stamp, err := timestamp.Check(token, sample, authority.Roots); stamp.Time.Year() != 2000 || err != nil {
		t.Errorf("got %v, %v", stamp, err)
	}
}

func TestUnknownAuthority(t *testing.T) {
	// The two roots have the same name.
	token, other := tsatest.New(t).Token(sample, tsatest.Faults{}), tsatest.New(t)
	for count := range 2 {
		if _, err := timestamp.Check(token, sample, other.Roots[:count]); !errors.Is(err, timestamp.ErrUnknownAuthority) {
			t.Errorf("with %d roots: %v", count, err)
		}
	}
	if _, err := timestamp.Parse(token, sample); err != nil {
		t.Error(err)
	}
}

func TestBadReplies(t *testing.T) {
	authority := tsatest.New(t)
	for want, faults := range map[string]tsatest.Faults{
		"does not match TSR nonce": {WrongNonce: true},
		"not contain a nonce":      {NoNonce: true},
		"hashed messages":          {WrongImprint: true},
		"key usage":                {WrongPurpose: true},
		"one's certificate":        {NoCertificate: true},
		"rejected":                 {Refuse: true},
		"not yet valid":            {Time: noon.AddDate(-40, 0, 0)},
		"expired":                  {Time: noon.AddDate(60, 0, 0), Expiry: noon.AddDate(50, 0, 0)},
	} {
		request := must.Get(timestamp.NewRequest(sample))
		reply := authority.Reply(request.Query, faults)
		if _, err := request.Accept(reply); !errors.Is(err, timestamp.ErrBadToken) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		// Only the one who asked knows the nonce.
		if _, err := timestamp.Check(reply, sample, authority.Roots); errors.Is(err, timestamp.ErrBadToken) == strings.Contains(want, "nonce") {
			t.Errorf("%s: Check says %v", want, err)
		}
	}
}

func TestNoChangedByteChangesTheStamp(t *testing.T) {
	authority := tsatest.New(t)
	token := authority.Token(sample, tsatest.Faults{Time: noon})
	for i := range token {
		changed := slices.Clone(token)
		changed[i] ^= 1
		if stamp, err := timestamp.Check(changed, sample, authority.Roots); err == nil && stamp != (timestamp.Stamp{Size: 184, Time: noon}) {
			t.Errorf("byte %d: %v", i, stamp)
		}
	}
}

// overlapping returns a reply in which each value runs past the one around it.
func overlapping() []byte {
	body := []byte{0x04, 0x7e, 127: 0}
	wrap := func(before ...byte) {
		body = slices.Concat(before, []byte{0x30, 0x82, byte(len(body) >> 8), byte(len(body))}, body)
	}
	body = append(body, body...)
	for range 60 {
		wrap(0x30, 0x04)
	}
	wrap(0x30, 0x03, 0x02, 0x01, 0x00)
	wrap()
	return body
}

func TestHostileEncodings(t *testing.T) {
	for _, token := range [][]byte{nil, []byte("<html>"), overlapping(), make([]byte, timestamp.MaxBytes+2)} {
		if _, err := timestamp.Parse(token, sample); !errors.Is(err, timestamp.ErrBadToken) {
			t.Errorf("%d bytes: %v", len(token), err)
		}
	}
}

func TestRootsFiles(t *testing.T) {
	authority := tsatest.New(t)
	text := string(must.Get(os.ReadFile(authority.RootsFile)))
	for file, want := range map[string]int{
		text:                                   1,
		string(authority.Roots[0].Raw):         1,
		"\ufeff" + text:                        1,
		strings.ReplaceAll(text, "\n", "\r\n"): 1,
		strings.ReplaceAll(text, "\n", "\n  "): 1,
		strings.TrimSpace(text) + text:         2,
		"# ours\n" + text + "and\n" + text:     2,
		text[:100] + "\n" + text:               0,
		"":                                     0,
	} {
		if roots, err := timestamp.ParseRoots([]byte(file)); len(roots) != want || (err != nil) != (want == 0) {
			t.Errorf("%q: %d roots, %v", file, len(roots), err)
		}
	}
}

func signedSample() (signed []byte, trust *checkpoint.Trust) {
	secret, public, _ := note.GenerateKey(rand.Reader, sample.Origin)
	signed = must.Get(note.Sign(&note.Note{Text: sample.Text()}, must.Get(note.NewSigner(secret))))
	return signed, &checkpoint.Trust{Origin: sample.Origin, Keys: []string{public}}
}

func TestAttachReplacesAndBounds(t *testing.T) {
	signed, trust := signedSample()
	tokens := [][]byte{{1}, {2}, {3}, {4}, {5}}
	carrying := timestamp.Attach(timestamp.Attach(signed, []byte("planted")), tokens...)
	if got := timestamp.Attached(carrying); !slices.EqualFunc(got, tokens[:timestamp.MaxAttached], bytes.Equal) {
		t.Errorf("attached: %v", got)
	}
	if c, err := trust.Open(carrying); c != sample || err != nil {
		t.Errorf("the note opens as %v, %v", c, err)
	}
	if bare := timestamp.Attach(carrying); !bytes.Equal(bare, signed) {
		t.Errorf("without tokens: %s", bare)
	}
}

func FuzzCheck(f *testing.F) {
	authority := tsatest.New(f)
	f.Add(authority.Token(sample, tsatest.Faults{Time: noon}))
	f.Add(overlapping())
	f.Fuzz(func(t *testing.T, token []byte) {
		stamp, err := timestamp.Check(token, sample, authority.Roots)
		if err == nil && !stamp.Time.Equal(noon) {
			t.Errorf("accepted %v", stamp)
		}
		if err != nil && strings.ContainsFunc(err.Error(), func(r rune) bool { return r < ' ' || r > '~' }) {
			t.Errorf("the error is not plain text: %q", err)
		}
	})
}

func FuzzAttached(f *testing.F) {
	signed, _ := signedSample()
	f.Add(timestamp.Attach(signed, []byte("token")))
	f.Fuzz(func(t *testing.T, data []byte) {
		tokens := timestamp.Attached(data)
		if left := timestamp.Attached(timestamp.Attach(data)); len(left) > 0 || len(tokens) > timestamp.MaxAttached {
			t.Errorf("%d tokens, and %d left after removing them", len(tokens), len(left))
		}
	})
}

func FuzzParseRoots(f *testing.F) {
	f.Add(must.Get(os.ReadFile(tsatest.New(f).RootsFile)))
	f.Fuzz(func(t *testing.T, data []byte) {
		if roots, err := timestamp.ParseRoots(data); (len(roots) == 0) != (err != nil) {
			t.Errorf("%d roots, and %v", len(roots), err)
		}
	})
}
