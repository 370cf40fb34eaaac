package views

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/forge"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
)

// A crashed journal has a session that ended, and one that was open. The head
// covers all of it, and a seal all but op_unsealed.
type crashed struct {
	*script.Journal
	t           *testing.T
	store       string
	ended, open uint64 // the sessions' key records
	size        uint64
}

// openEvents is how many events the open session has.
const openEvents = 5

func crash(t *testing.T) *crashed {
	t.Parallel()
	c := &crashed{Journal: script.New(t, 0), t: t, store: t.TempDir()}
	c.ended = c.Writer.Size() + 1
	ended := c.Connect("ses_ended", "/bin/true", "editor")
	ended.Call("op_ended", script.Request("status", "api"))
	ended.End("disconnected")
	c.open = c.Writer.Size() + 1
	open := c.Connect("ses_open", "/bin/true", "editor")
	open.Call("op_sealed", script.Request("status", "api"))
	c.Seal()
	open.Call("op_unsealed", script.Request("status", "api"))
	c.size = c.Writer.Size()
	awaitHead(c.Journal, c.size)
	files := c.Snapshot()
	c.Close()
	c.Restore(files)
	run(t, 0, "export", string(c.Home), "--store", c.store)
	return c
}

func awaitHead(j *script.Journal, size uint64) {
	for must.Get(chain.ReadHead(os.DirFS(j.Home.Journal()))).Size < size {
		time.Sleep(10 * time.Millisecond)
	}
}

// forge appends a record with no key, and returns its sequence.
func (c *crashed) forge(kind chain.Kind, key uint64, count uint32, payload []byte) uint64 {
	journal := os.DirFS(c.Home.Journal())
	head := must.Get(chain.ReadHead(journal))
	end := must.Get(chain.ReadTail(journal, head, must.Get(chain.List(journal)))).End
	be := binary.BigEndian
	r := be.AppendUint32(be.AppendUint32(nil, uint32(chain.MinRecordBytes+len(payload))), head.Log)
	r = be.AppendUint64(be.AppendUint64(r, end.Size+1), uint64(script.Start.UnixNano()))
	r = be.AppendUint32(be.AppendUint32(be.AppendUint64(append(r, byte(kind)), key), count), 0)
	forge.FixChecksum(r)
	r = slices.Concat(r, payload, make([]byte, chain.DigestBytes))
	digest := chain.Record(r).Hash(end.Digest)
	copy(r[len(r)-chain.DigestBytes:], digest[:])
	path := filepath.Join(c.Home.Journal(), end.Pair.ID(kind.Journal()).Path())
	must.OK(c.t, os.WriteFile(path, append(must.Get(os.ReadFile(path)), r...), 0o600))
	return end.Size + 1
}

func (c *crashed) forgeAdoption() uint64 {
	return c.forge(chain.KindAdoption, 0, 0, append([]byte{7: 1}, make([]byte, 40)...))
}

func (c *crashed) forgeKey(session string) uint64 {
	return c.forge(chain.KindKey, 0, 0, append([]byte{byte(len(session))}, session+"junk"...))
}

func (c *crashed) restart() {
	c.Reopen()
	c.Close()
	run(c.t, 0, "export", string(c.Home), "--store", c.store)
}

// expectTrueRowsProven looks at the journal, and at a bundle of each session.
func (c *crashed) expectTrueRowsProven() {
	c.t.Helper()
	expectRows(c.t, view(c.t, c.Journal, 0, "actions", "--json"), "operation_id proof", "op_ended proven", "op_sealed proven", "op_unsealed proven")
	expectRows(c.t, view(c.t, c.Journal, 0, "sessions", "--json"), "session_id proof", "ses_ended proven", "ses_open proven")
	if out := view(c.t, c.Journal, 0, "timeline", "--json").Stdout; strings.Contains(out, `"type":"gap"`) || strings.Contains(out, "records 2 to") {
		c.t.Errorf("the timeline believes a forged record:\n%s", out)
	}
	identity, recipient := script.NewIdentity(c.t)
	for session, want := range map[string][]string{"ses_ended": {"op_ended proven"}, "ope": {"op_sealed proven", "op_unsealed proven"}} {
		file := filepath.Join(c.t.TempDir(), "session.bundle")
		out := run(c.t, 0, "bundle", session, "--home", string(c.Home), "--identity", c.Identity, "--store", c.store, "--recipient", recipient.String(), "-o", file)
		if strings.Contains(out.Stderr, "lacks") {
			c.t.Errorf("it misses forged records: %s", out.Stderr)
		}
		expectRows(c.t, run(c.t, 0, "actions", "--json", "--journal", file, "--trust", c.Home.Trust(), "--identity", identity), "operation_id proof", want...)
	}
}

func TestForgedRecordsCastNoDoubtOnTrueOnes(t *testing.T) {
	junk := make([]byte, 40)
	for name, forgery := range map[string]func(c *crashed) uint64{
		"an adoption":                 (*crashed).forgeAdoption,
		"two adoptions":               func(c *crashed) uint64 { c.forgeAdoption(); return c.forgeAdoption() },
		"a key with the same id":      func(c *crashed) uint64 { c.forgeKey("ses_open"); return c.forgeKey("ses_ended") },
		"a key with a longer id":      func(c *crashed) uint64 { c.forgeKey("ses_open2"); return c.forgeKey("ses_ended2") },
		"an event past the end":       func(c *crashed) uint64 { return c.forge(chain.KindActionEvent, c.ended, 5, junk) },
		"a second end":                func(c *crashed) uint64 { return c.forge(chain.KindKeyClose, c.ended, 9, nil) },
		"an event that skips":         func(c *crashed) uint64 { return c.forge(chain.KindActionEvent, c.open, 99, junk) },
		"an event that repeats":       func(c *crashed) uint64 { return c.forge(chain.KindActionEvent, c.open, 1, junk) },
		"an end with a false count":   func(c *crashed) uint64 { return c.forge(chain.KindKeyClose, c.open, 99, nil) },
		"an event that does not open": func(c *crashed) uint64 { return c.forge(chain.KindActionEvent, c.open, openEvents+1, junk) },
	} {
		t.Run(name, func(t *testing.T) {
			c := crash(t)
			last := forgery(c)
			if strings.Contains(run(t, 0, "verify", string(c.Home), "--json").Stdout, "adopted") {
				t.Error("records are adopted before any writer has started")
			}
			c.restart()
			expectText(t, run(t, 0, "verify", string(c.Home), "--store", c.store, "--json").Stdout, fmt.Sprintf(`"adopted":[{"from":%d,"through":%d}]`, c.size+1, last))
			c.expectTrueRowsProven()
		})
	}
}

func TestForgedAdoptionIsShownApart(t *testing.T) {
	c := crash(t)
	forged := c.forgeAdoption()
	c.expectTrueRowsProven()
	c.restart()
	expectText(t, view(t, c.Journal, 0, "timeline").Stdout, "unclean stops: 1", "anyone could have written it", fmt.Sprint("adopted record ", forged))
	expectText(t, view(t, c.Journal, 0, "show", fmt.Sprint(forged)).Stdout, "adopted", "anyone could have written it")

	// The diagnosis believes it no more than the strict pass does.
	c.Edit(c.ended+1, script.Flip)
	expectText(t, run(t, 1, "verify", string(c.Home), "--json").Stdout, fmt.Sprintf(`"adopted":[{"from":%d,"through":%[1]d}]`, forged))
}

func TestForgedEventHasItsOwnRow(t *testing.T) {
	c := crash(t)
	forged := c.forge(chain.KindActionEvent, c.open, openEvents+1, make([]byte, 40))
	c.restart()
	expectText(t, view(t, c.Journal, 0, "timeline", "--json").Stdout, fmt.Sprintf(`"type":"unreadable","sequence":%d`, forged))
}

func TestProveSaysThatARecordWasAdopted(t *testing.T) {
	c := crash(t)
	forged := c.forgeKey("ses_forged")
	c.restart()
	for sequence, adopted := range map[uint64]bool{c.size: false, forged: true, forged + 1: false} {
		out := run(t, 0, "prove", fmt.Sprint(sequence), "--home", string(c.Home), "--store", c.store, "--json")
		expectRows(t, out, "adopted", fmt.Sprint(adopted))
		if strings.Contains(out.Stderr, "was adopted after a crash") != adopted {
			t.Errorf("record %d: %q", sequence, out.Stderr)
		}
	}
}

// Whoever has the public recipients can write a session that decrypts.
func TestSessionThatRepeatsAnIDIsShownApart(t *testing.T) {
	t.Parallel()
	j := script.New(t, 0)
	j.Connect("ses_one", "/bin/honest", "editor").End("disconnected")
	j.Crash(func() { j.Connect("ses_one", "/bin/forged", "editor").End("disconnected") })
	j.Reopen()
	j.Close()
	expectRows(t, view(t, j, 0, "sessions", "--json"), "session_id proof", "ses_one proven", "ses_one adopted")
	expectText(t, view(t, j, 0, "timeline", "--format", "html").Stdout, `"executable":"/bin/honest"`, `"executable":"/bin/forged"`)
}
