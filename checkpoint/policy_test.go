package checkpoint_test

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math/bits"
	"strings"
	"testing"
	"time"

	formats "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

type cosigner struct {
	key, plainKey string // one Ed25519 key, under the cosignature type and the plain one
	signer        note.Signer
}

func newCosigner(name string) cosigner {
	private, public, err := note.GenerateKey(rand.Reader, name)
	return cosigner{must.Get(formats.VKeyToCosignatureV1(must.Get(public, err))), public, must.Get(formats.NewSignerForCosignatureV1(private))}
}

func (w cosigner) line(c checkpoint.Checkpoint) string {
	return string(must.Get(note.Sign(&note.Note{Text: c.Text()}, w.signer))[len(c.Text())+1:])
}

func signedSample() (signed, logKey string) {
	signer, _ := newKey(origin)
	return string(must.Get(signer.Sign(context.Background(), sample))), signer.VerifierKey()
}

func TestQuorumOfNestedGroups(t *testing.T) {
	signed, _ := signedSample()
	var text string
	var lines []string
	for _, name := range strings.Fields("X1 X2 X3 Y1 Y2 Y3") {
		w := newCosigner("witness.example/" + name)
		text, lines = text+fmt.Sprintf("witness %s %s\n", name, w.key), append(lines, w.line(sample))
	}
	policy := must.Get(checkpoint.ParsePolicy([]byte(text + "group X 2 X1 X2 X3\ngroup Y any Y1 Y2 Y3\ngroup both all X Y\nquorum both\n")))
	for subset := range uint(1 << 6) {
		cosigned := signed
		for i, line := range lines {
			if subset>>i&1 == 1 {
				cosigned += line + line // a repeated line counts once
			}
		}
		found, err := policy.Check([]byte(cosigned))
		met := bits.OnesCount(subset&7) >= 2 && subset>>3 != 0
		if met != (err == nil) || !met && !errors.Is(err, checkpoint.ErrNoQuorum) || len(found) != bits.OnesCount(subset) {
			t.Errorf("witnesses %06b: %d cosignatures, %v", subset, len(found), err)
		}
	}
}

func TestEveryKindOfWitnessKey(t *testing.T) {
	signed, _ := signedSample()
	w := newCosigner("witness.example")
	private, public, err := formats.GenerateMLDSAKey("witness.example")
	postQuantum := cosigner{key: must.Get(public, err), signer: must.Get(formats.NewSignerForCosignatureV1(private))}
	for key, line := range map[string]string{w.key: w.line(sample), w.plainKey: w.line(sample), postQuantum.key: postQuantum.line(sample)} {
		found, err := must.Get(checkpoint.ParsePolicy([]byte("witness w " + key + "\nquorum w\n"))).Check([]byte(signed + line))
		if err != nil || found[0].Witness != "w" || found[0].Line != line || time.Since(found[0].Time).Abs() > time.Hour {
			t.Errorf("%.40s: %+v, %v", key, found, err)
		}
	}
}

func TestForgedCosignatures(t *testing.T) {
	signed, _ := signedSample()
	w, impostor := newCosigner("witness.example"), newCosigner("witness.example")
	policy := must.Get(checkpoint.ParsePolicy([]byte("witness w " + w.key + "\nquorum w\n")))
	earlier := sample
	earlier.Size--
	if _, err := policy.Check([]byte(signed + impostor.line(sample))); !errors.Is(err, checkpoint.ErrNoQuorum) {
		t.Errorf("another key under the witness's name: %v", err)
	}
	if _, err := policy.Check([]byte(signed + w.line(earlier))); !errors.Is(err, checkpoint.ErrBadSignature) {
		t.Errorf("a cosignature of another checkpoint: %v", err)
	}
	// Junk that was added to a store must not hide the cosignature that is there.
	found := policy.Cosignatures(sample, []byte("\x00junk\n"+impostor.line(sample)+w.line(earlier)+w.line(sample)))
	cosigned := checkpoint.Attach(checkpoint.Attach([]byte(signed), found...), found...)
	if _, err := policy.Check(cosigned); err != nil || strings.Count(string(cosigned), "— ") != 2 {
		t.Errorf("%s: %v", cosigned, err)
	}
}

func TestPolicyThatListsLogs(t *testing.T) {
	signed, ours := signedSample()
	_, retired := signedSample()
	other, _ := newKey("example.com/other")
	for logs, want := range map[string]error{
		"": nil,
		"log " + retired + "\nlog " + ours + " https://example.com\n": nil,
		"log " + retired + "\n":             checkpoint.ErrNoQuorum,
		"log " + other.VerifierKey() + "\n": checkpoint.ErrNoQuorum,
	} {
		if _, err := must.Get(checkpoint.ParsePolicy([]byte(logs + "quorum none\n"))).Check([]byte(signed)); !errors.Is(err, want) {
			t.Errorf("%q: got %v, want %v", logs, err, want)
		}
	}
}

func TestPolicyAsPeopleSaveIt(t *testing.T) {
	key := newCosigner("witness.example").key
	policy, err := checkpoint.ParsePolicy([]byte("\ufeff  # größe\r\n\r\n\twitness  \u212a\t" + key + " https://w.example/#a \r\n quorum \u212a"))
	if err != nil {
		t.Fatal(err)
	}
	if w := policy.Witnesses(); len(w) != 1 || w[0].Name != "\u212a" || w[0].Key != key || w[0].URL != "https://w.example/#a" {
		t.Errorf("got %+v", w)
	}
}

func TestPolicyRefusals(t *testing.T) {
	a, b := newCosigner("a.example"), newCosigner("b.example")
	two := fmt.Sprintf("witness a %s\nwitness b %s\n", a.key, b.key)
	var crowd string
	for i := range 65 {
		crowd += fmt.Sprintf("witness w%d %s\n", i, newCosigner("w.example").key)
	}
	for text, want := range map[string]string{
		"":                                "needs a line 'quorum NAME'",
		two:                               "needs a line 'quorum NAME'",
		"quorum a\n" + two:                `line 1: no earlier line defines a witness or group "a"`,
		two + "quorum a\nquorum b\n":      "line 4: a policy has only one quorum line",
		two + "quorum a # why\n":          "expected 'quorum NAME'",
		two + "group g 0 a b\n":           "from 1 to 2",
		two + "group g 3 a b\n":           "from 1 to 2",
		two + "group g +1 a b\n":          "from 1 to 2",
		two + "group g all\n":             "expected 'group NAME",
		two + "group g 2 a a\n":           "may count only once",
		two + "group g any none\n":        `group "none"`,
		two + "group g any g\n":           `group "g"`,
		two + "group a any b\n":           `"a" is taken`,
		two + "witness c " + a.plainKey:   "an earlier witness has the same key",
		"witness none " + a.key:           `"none" is taken`,
		"witness " + a.key:                "expected 'witness NAME VKEY [URL]'",
		"witness a x" + a.key:             "does not match its ID",
		"witness a\u00a0" + a.key:         "expected 'witness",
		"Witness a " + a.key:              "must begin with log, witness",
		"# \x1b[2J\nquorum none\n":        "control character",
		"log\n":                           "expected 'log VKEY [URL]'",
		"log " + a.key + "\nlog " + a.key: "an earlier log has the same key",
		crowd:                             "line 65: a policy has at most 64 witnesses",

		two + "group g any a\ngroup h any a\n": "may count only once",
	} {
		if _, err := checkpoint.ParsePolicy([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.300q: got %v, want %q", text, err, want)
		}
	}
}

func FuzzParsePolicy(f *testing.F) {
	signed, logKey := signedSample()
	f.Add(fmt.Sprintf("log %s\nwitness a %s https://a\nwitness b %s\ngroup g 1 a b\nquorum g\n", logKey, newCosigner("a").key, newCosigner("b").key))
	f.Add("quorum none\n")
	f.Fuzz(func(t *testing.T, text string) {
		policy, err := checkpoint.ParsePolicy([]byte(text))
		if err != nil {
			return
		}
		if _, err := policy.Check([]byte(signed)); err == nil && !strings.Contains(text, "none") {
			t.Errorf("%q is met without a cosignature", text)
		}
	})
}
