package events

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"filippo.io/age"
	"golang.org/x/crypto/chacha20poly1305"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/test/rig"
	"github.com/spoor-audit/spoor/verify"
)

// The reference zstd shares no code with ours, and is what a stranger's reader would use.
func TestReferenceZstdReadsEvents(t *testing.T) {
	zstd := must.Get(rig.System("zstd", "zstd"))
	h := home.Home(t.TempDir())
	must.Get(synth.Write(string(h), synth.Options{Records: 2000}))
	identity := must.Get(synth.Identity(string(h)))

	// The frame's header differs below 1 KiB, and above one block.
	recorder := must.Get(event.NewRecorder(must.Get(chain.Open(h.Disk(), chain.Options{})), []age.Recipient{identity.Recipient()}))
	for _, repeats := range []int{10, 20, 500, 2500, 20_000} {
		var detail strings.Builder
		for range repeats {
			detail.WriteString(rand.Text() + " connection refused timeout ")
		}
		must.Get(recorder.Record(&event.Event{Type: event.Violation, Detail: detail.String()}))
	}
	if err := recorder.Close(); err != nil {
		t.Fatal(err)
	}

	var frames, want bytes.Buffer
	keys, decoder := map[uint64][]byte{}, event.NewDecoder(identity)
	must.Get(verify.Journal(t.Context(), os.DirFS(h.Journal()), verify.Options{Visit: func(e *verify.Entry) error {
		r := e.Record
		ours := decoder.Observe(r)
		if r.Kind() == chain.KindKey {
			keys[r.Sequence()] = must.Get(io.ReadAll(must.Get(age.Decrypt(bytes.NewReader(must.Get(chain.ParseKey(r)).Wrapped[33:]), identity))))
		} else if r.Kind().IsEvent() {
			frames.Write(must.Get(must.Get(chacha20poly1305.New(keys[r.Key()])).Open(nil, append(make([]byte, 8), r[33:37]...), r.Payload(), r[:41])))
			want.Write(must.Get(ours.JSON(r)))
		}
		return nil
	}}))

	cmd := exec.Command(zstd, "-d", "-D", filepath.Join(testbin.Root(), "internal", "event", "dictionary.txt"))
	cmd.Stdin = &frames
	if out := testbin.Run(t, cmd); out.Code != 0 || out.Stdout != want.String() || want.Len() < 1<<20 {
		t.Errorf("zstd exited %d with %d of %d bytes: %s", out.Code, len(out.Stdout), want.Len(), out.Stderr)
	}
}
