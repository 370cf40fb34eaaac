package bundles

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
)

// A desk is a folder with a synthetic log, its store, and a third party's identity.
type desk struct {
	t         *testing.T
	dir       string
	recipient string
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	d := &desk{t: t, dir: t.TempDir()}
	d.grow()
	identity := must.Get(age.GenerateX25519Identity())
	d.write("recipient.txt", []byte(identity.String()+"\n"))
	d.recipient = identity.Recipient().String()
	d.expect(0, "", "export", "log", "--store", "store")
	return d
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) grow() {
	must.Get(synth.Write(d.path("log"), synth.Options{Records: 300, SegmentBytes: 16_000}))
}

func (d *desk) write(name string, content []byte) {
	d.t.Helper()
	if err := os.WriteFile(d.path(name), content, 0o600); err != nil {
		d.t.Fatal(err)
	}
}

// expect runs sp-audit, which must exit with code and say text.
func (d *desk) expect(code int, text string, args ...string) testbin.Output {
	d.t.Helper()
	cmd := exec.Command(testbin.Build(d.t, "cmd/sp-audit"), args...)
	cmd.Dir, cmd.Env = d.dir, []string{"HOME=" + d.dir}
	out := testbin.Run(d.t, cmd)
	if out.Code != code || !strings.Contains(out.Stdout+out.Stderr, text) {
		d.t.Fatalf("sp-audit %q exited %d, want %d and %q\n%s%s", args, out.Code, code, text, out.Stdout, out.Stderr)
	}
	return out
}

var asOwner = []string{"--journal", "log", "--identity", "log/identity.txt"}

// bundle makes s.bundle. A later flag overrides an earlier one.
func (d *desk) bundle(code int, text, session string, flags ...string) testbin.Output {
	d.t.Helper()
	args := []string{"bundle", session, "--store", "store", "--recipient", d.recipient}
	for usual := range slices.Chunk(append([]string{"-o", "s.bundle"}, asOwner...), 2) {
		if !slices.Contains(flags, usual[0]) {
			args = append(args, usual...)
		}
	}
	return d.expect(code, text, append(args, flags...)...)
}

func (d *desk) expectNoBundle() {
	d.t.Helper()
	if left, _ := filepath.Glob(d.path("*s.bundle*")); len(left) > 0 {
		d.t.Errorf("a failed run left %q", left)
	}
}

func (d *desk) sessions() (ids []string) {
	for line := range strings.Lines(d.expect(0, "", append([]string{"sessions", "--json"}, asOwner...)...).Stdout) {
		var row struct {
			ID string `json:"session_id"`
		}
		must.Get(0, json.Unmarshal([]byte(line), &row))
		ids = append(ids, row.ID)
	}
	return ids
}

func TestThirdPartyChecksAndReadsOneSession(t *testing.T) {
	d := newDesk(t)
	sessions := d.sessions()
	session := sessions[3]
	want := d.expect(0, "operation_id", append([]string{"actions", "--json", "--session", session}, asOwner...)...).Stdout
	d.bundle(0, "end: proven", session[:len("ses_")+5])

	// The third party has neither the log nor the store.
	d.write("trust.json", must.Get(os.ReadFile(d.path("log/trust.json"))))
	must.Get(0, os.Rename(d.path("log"), d.path("elsewhere")))
	must.Get(0, os.RemoveAll(d.path("store")))
	if out := d.expect(0, "\nchain: valid\n", "verify", "s.bundle", "--trust", "trust.json"); strings.Contains(out.Stdout, "unproven") {
		t.Errorf("a closed session's end is unproven:\n%s", out.Stdout)
	}
	d.expect(0, "anyone could have made", "verify", "s.bundle")
	d.expect(0, `"end_proven":true`, "verify", "s.bundle", "--json")
	if out := d.expect(0, session+", whole to its end", "verify", "s.bundle", "--home", "elsewhere"); strings.Contains(out.Stdout, "anyone could") {
		t.Errorf("the home's trust file was not used:\n%s", out.Stdout)
	}

	timeline := d.expect(0, session, "timeline", "--journal", "s.bundle", "--identity", "recipient.txt", "--trust", "trust.json").Stdout
	for _, other := range sessions {
		if other != session && strings.Contains(timeline, other) {
			t.Errorf("the timeline names %s", other)
		}
	}
	got := d.expect(0, "", "actions", "--json", "--journal", "s.bundle", "--identity", "recipient.txt").Stdout
	if !slices.Equal(facts(got), facts(want)) {
		t.Errorf("the recipient reads\n%s\nand the owner\n%s", got, want)
	}
	d.write("stranger.txt", []byte(must.Get(age.GenerateX25519Identity()).String()+"\n"))
	d.expect(3, "identity", "timeline", "--journal", "s.bundle", "--identity", "stranger.txt")
}

// facts leaves out what a view adds about its evidence.
func facts(actions string) (rows []string) {
	for line := range strings.Lines(actions) {
		var row map[string]json.RawMessage
		must.Get(0, json.Unmarshal([]byte(line), &row))
		for _, field := range []string{"operation_id", "session_id", "sequence", "time", "action", "args", "approval", "state", "status"} {
			rows = append(rows, string(row[field]))
		}
	}
	return rows
}

func TestDamagedAndForeignBundles(t *testing.T) {
	d := newDesk(t)
	d.bundle(0, `"closed":true`, d.sessions()[0], "--json")
	file := must.Get(os.ReadFile(d.path("s.bundle")))

	changed := bytes.Clone(file)
	changed[len(file)*2/3] ^= 1
	for _, content := range [][]byte{changed, file[:len(file)-300]} {
		d.write("bad.bundle", content)
		d.expect(1, "\nchain: broken\n", "verify", "bad.bundle", "--trust", "log/trust.json")
		d.expect(1, `"valid":false`, "verify", "bad.bundle", "--trust", "log/trust.json", "--json")
		d.expect(1, "", "timeline", "--journal", "bad.bundle", "--identity", "recipient.txt")
	}
	must.Get(synth.Write(d.path("other"), synth.Options{Records: 10}))
	d.expect(1, "cause: foreign", "verify", "s.bundle", "--trust", "other/trust.json")
	d.expect(3, "not a Spoor bundle", "verify", "recipient.txt")

	trust := must.Get(trust.Read(d.path("log/trust.json")))
	_, key, err := checkpoint.GenerateKey(trust.Origin)
	trust.Keys = []string{must.Get(key, err)}
	d.write("stale.json", must.Get(trust.Encode()))
	d.expect(3, "current trust file", "verify", "s.bundle", "--trust", "stale.json")
}

func TestCosignaturesTravelWithTheBundle(t *testing.T) {
	d := newDesk(t)
	session := d.sessions()[0]
	witness := witnesstest.New(t, "witness.example", must.Get(trust.Read(d.path("log/trust.json"))).Keys...)
	policy := witnesstest.PolicyFile(t, "all", witness)

	d.bundle(4, "no bundle was written", session, "--policy", policy)
	d.expectNoBundle()
	d.bundle(0, "", session)
	d.expect(4, "chain: valid", "verify", "s.bundle", "--trust", "log/trust.json", "--policy", policy)

	d.expect(0, "", "export", "log", "--store", "store", "--policy", policy)
	d.bundle(0, "", session)
	d.expect(0, "cosigned by", "verify", "s.bundle", "--trust", "log/trust.json", "--policy", policy)
}

func TestSessionNeedsACheckpoint(t *testing.T) {
	d := newDesk(t)
	d.grow()
	sessions := d.sessions()
	d.bundle(3, "sp audit export", sessions[len(sessions)-1])
	must.Get(0, os.RemoveAll(d.path("store")))
	must.Get(0, os.Mkdir(d.path("store"), 0o700))
	d.bundle(3, "no checkpoint", sessions[0])
	d.expectNoBundle()
}

func TestLiveSessionHasAnUnprovenEnd(t *testing.T) {
	d := newDesk(t)
	w := must.Get(chain.Open(chain.Dir(d.path("log")), chain.Options{}))
	defer w.Close()
	recorder := must.Get(event.NewRecorder(w, []age.Recipient{must.Get(synth.Identity(d.path("log"))).Recipient()}))
	session := must.Get(recorder.OpenSession("ses_live"))
	act := func() {
		must.Get(session.Record(&event.Event{Type: event.Intent, Operation: event.NewOperationID(), Request: &event.Request{Action: "restart"}}))
		must.Get(0, recorder.Seal())
	}
	act()
	d.expect(0, "", "export", "log", "--store", "store")
	act()

	if out := d.bundle(0, "end: unproven", "ses_live"); !strings.Contains(out.Stderr, "lacks 1 of them") {
		t.Errorf("no warning of the record that was left out: %q", out.Stderr)
	}
	d.expect(0, "the end is unproven", "verify", "s.bundle", "--trust", "log/trust.json")
	d.expect(0, `"session_id":"ses_live","end_proven":false`, "verify", "s.bundle", "--json")
	d.expect(0, "the end is unproven", "timeline", "--journal", "s.bundle", "--identity", "recipient.txt")
}

func TestDamagedJournalGivesNoBundle(t *testing.T) {
	d := newDesk(t)
	session := d.sessions()[0]
	name := filepath.Join("log", chain.JournalPath, chain.SegmentID{Journal: chain.Actions, First: 1}.Path())
	segment := must.Get(os.ReadFile(d.path(name)))
	segment[len(segment)-40] ^= 1
	d.write(name, segment)
	d.bundle(1, "cause: modified", session)
	d.expectNoBundle()
}

func TestMistakes(t *testing.T) {
	d := newDesk(t)
	session := d.sessions()[0]
	d.bundle(2, "sessions begin with", "ses_")
	d.bundle(2, "no session", "ses_0")
	d.bundle(2, "recipient", session, "--recipient", "age1nope")
	d.bundle(2, "post-quantum", session, "--recipient", must.Get(age.GenerateHybridIdentity()).Recipient().String())
	d.bundle(2, "--policy is empty", session, "--policy", "")
	d.bundle(2, "is not a bundle", session, "-o", "log/checkpoint.key")
	d.bundle(2, "inside the journal", session, "-o", "log/journal/actions/s.bundle")
	d.bundle(3, "not encrypted to this identity", session, "--identity", "recipient.txt")
	d.expect(2, "--recipient", "bundle", session, "--store", "store", "-o", "s.bundle")
	d.expect(2, "-o", "bundle", session, "--store", "store", "--recipient", d.recipient)
	d.expect(2, "--store", "bundle", session, "--recipient", d.recipient, "-o", "s.bundle")

	secret := must.Get(age.GenerateX25519Identity()).String()
	if out := d.bundle(2, "", session, "--recipient", secret); strings.Contains(out.Stderr, secret) {
		t.Error("the error repeats a secret key")
	}
	d.expectNoBundle()
}
