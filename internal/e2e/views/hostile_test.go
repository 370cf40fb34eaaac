package views

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/csv"
	"fmt"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

const hostile = "=cmd|' /C calc'!A0\x1b]0;title\a\x1b[2J\r\nFORGED  proven  completed\n\u009b31m\u202egnp.exe\u2066\u2028;@SUM(1)</script><img src=x>"

func TestHostileTextStaysText(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	show := fmt.Sprint("show ", j.Hostile(hostile))
	j.Close()
	for _, args := range append(everyViewAndFormat, show, show+" --json", show+" --format csv", "show 4", "timeline ses_=") {
		out := view(t, j, 0, strings.Fields(args)...)
		if !strings.Contains(out.Stdout, "FORGED") {
			t.Errorf("%s lost the text:\n%s", args, out.Stdout)
		}
		for line := range strings.SplitSeq(out.Stdout+out.Stderr, "\n") {
			if safetext.Line(line) != line || strings.HasPrefix(strings.TrimSpace(line), "FORGED") {
				t.Errorf("%s printed %q", args, line)
			}
		}
		if strings.HasSuffix(args, "html") && (strings.Contains(out.Stdout, "<img") || strings.Count(out.Stdout, "</script>") != 2) {
			t.Error("the report has the markup")
		}
		if strings.HasSuffix(args, "csv") {
			expectNoFormula(t, out.Stdout)
		}
	}
	// JSON has the text exactly.
	if got := parseRows(t, view(t, j, 0, "actions", "--json").Stdout)[0]["action"]; got != hostile {
		t.Errorf("the action is %q", got)
	}
}

func expectNoFormula(t *testing.T, text string) {
	records, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	for _, record := range records {
		for cell := range strings.SplitSeq(strings.Join(record, ";"), ";") {
			if strings.IndexAny(cell, "=+-@") == 0 {
				t.Errorf("the cell %q is a formula", cell)
			}
		}
	}
}

// appendPacked writes a session whose one event is these compressed bytes, as
// anyone could who knows a recipient.
func appendPacked(j *script.Journal, packed []byte) (sequence uint64) {
	key := bytes.Repeat([]byte{7}, chacha20poly1305.KeySize)
	commitment := sha256.Sum256(append([]byte("spoor event key 1\x00"), key...))
	wrapped := bytes.NewBuffer(append([]byte{1}, commitment[:]...))
	w := must.Get(age.Encrypt(wrapped, j.Recipient))
	must.Get(w.Write(key))
	must.Get(0, w.Close())
	aead := must.Get(chacha20poly1305.New(key))
	keyRecord := must.Get(j.Writer.OpenKey(chain.Key{Session: "ses_bomb", Wrapped: wrapped.Bytes()}))
	return must.Get(j.Writer.Append(chain.Actions, keyRecord, len(packed)+aead.Overhead(), func(dst []byte, h chain.Header, header []byte) []byte {
		return aead.Seal(dst, binary.BigEndian.AppendUint32(make([]byte, 8), h.Count), packed, header)
	}))
}

func TestADecompressionBombIsRefused(t *testing.T) {
	t.Parallel()
	frame := must.Get(zstd.NewWriter(nil)).EncodeAll(make([]byte, 1<<20), nil)
	j := script.New(t, 0)
	sequence := appendPacked(j, bytes.Repeat(frame, 10_000)) // 10 GiB
	j.Connect("ses_sound", "/a", "a").Call("op_sound", script.Request("status", "a"))
	j.Close()

	out := view(t, j, 3, "actions")
	expectText(t, out.Stdout, "chain: valid", "UNREADABLE ses_bomb", "decompresses to more than", "op_sound")
	expectText(t, out.Stderr, "refused 1 unreadable record")
	expectRows(t, view(t, j, 3, "actions", "--json"), "operation_id", "op_sound")
	expectText(t, view(t, j, 3, "show", fmt.Sprint(sequence)).Stderr, "decompresses to more than")
}
