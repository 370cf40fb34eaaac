//go:build unix

package handover

import (
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
)

// An auditor came after the journal was written.
type auditor struct {
	t                   *testing.T
	j                   *script.Journal
	identity, recipient string
}

func newAuditor(t *testing.T, j *script.Journal) auditor {
	t.Chdir(t.TempDir())
	t.Setenv("SPOOR_HOME", string(j.Home))
	identity, recipient := script.NewIdentity(t)
	return auditor{t, j, identity, recipient.String()}
}

// gets returns all that share printed.
func (a auditor) gets(code int, output string, args ...string) string {
	a.t.Helper()
	out := audit(a.t, code, append([]string{"share", "--utc", "--identity", a.j.Identity, "--recipient", a.recipient, "-o", output}, args...)...)
	return out.Stdout + out.Stderr
}

// reads wants the files to open exactly these operations.
func (a auditor) reads(code int, want string, files ...string) {
	a.t.Helper()
	args := []string{"actions", "--json", "--identity", a.identity}
	for _, f := range files {
		args = append(args, "--keys", f)
	}
	got := regexp.MustCompile(`op_[a-z]+`).FindAllString(audit(a.t, code, args...).Stdout, -1)
	slices.Sort(got)
	if got := strings.Join(slices.Compact(got), " "); got != want {
		a.t.Errorf("%s opens %q, want %q", files, got, want)
	}
}

func TestSharedKeysOpenTheSessionsOfThePeriodAndNoOthers(t *testing.T) {
	day := script.WriteDay(t)
	before := day.Snapshot()
	a := newAuditor(t, day.Journal)
	contains(t, a.gets(0, "late.keys", "--since=2026-03-03 10:00"), "sessions: 1\nbroker keys: 0\nfirst event: 2026-03-03T10:02:04Z")
	a.gets(0, "early.keys", "--until=2026-03-03 08:30")
	a.reads(0, "op_restart op_waiting", "late.keys")
	a.reads(0, "op_early op_restart op_waiting", "late.keys", "early.keys")

	// One event in the period shares a session whole.
	a.gets(0, "minute.keys", "--since=2026-03-03 09:01:00", "--until=2026-03-03 09:01:30")
	a.reads(0, "op_denied op_deploy op_echo op_failed op_status", "minute.keys")

	a.gets(0, "all.keys")
	for _, view := range [][]string{{"timeline"}, {"sessions"}, {"show", "op_status"}} {
		own := audit(t, 0, append(view, "--json", "--identity", day.Identity)...)
		if shared := audit(t, 0, append(view, "--json", "--identity", a.identity, "--keys", "all.keys")...); shared != own {
			t.Errorf("%s: got %+v, want %+v", view, shared, own)
		}
	}
	if !maps.EqualFunc(before, day.Snapshot(), slices.Equal) {
		t.Error("the journal changed")
	}

	contains(t, audit(t, 3, "actions", "--identity", day.Identity, "--keys", "all.keys").Stderr, "not encrypted to this identity")
	if out := audit(t, 3, "actions", "--identity", a.identity, "--keys", a.identity); strings.Contains(out.Stderr, "AGE-SECRET") {
		t.Errorf("the error quotes a key: %s", out.Stderr)
	}
	flipByte(t, "all.keys")
	contains(t, audit(t, 3, "actions", "--identity", a.identity, "--keys", "all.keys").Stderr, "or is damaged")
	contains(t, a.gets(3, "none.keys", "--since=2026-03-04"), "no past session")
	contains(t, a.gets(2, day.Identity), "exists")
	contains(t, audit(t, 3, "share", "--identity", a.identity, "--recipient", a.recipient, "-o", "none.keys").Stderr, "opens no session")

	day.Edit(day.Outcome, script.Flip)
	contains(t, a.gets(1, "damaged.keys", "--since=2026-03-03 10:00"), "cause: modified", "sessions: 1")
	a.reads(1, "op_restart op_waiting", "damaged.keys")
}

func TestSessionThatGoesOnIsSharedOnlyOnRequest(t *testing.T) {
	j := script.New(t, 0)
	past, live := j.Connect("ses_past", "/bin/a", "a"), j.Connect("ses_live", "/bin/a", "a")
	past.Call("op_past", script.Request("status", "api.example.com"))
	past.End("disconnected")
	j.Seal()
	a := newAuditor(t, j)
	contains(t, a.gets(0, "past.keys"), "have not ended are left out: 1")
	a.gets(0, "open.keys", "--include-open")
	live.Call("op_later", script.Request("status", "api.example.com"))
	j.Close()
	a.reads(0, "op_past", "past.keys")
	a.reads(0, "op_later op_past", "open.keys")
}

func TestCopyOfAnOldKeyRecordIsNotShared(t *testing.T) {
	j := script.New(t, 0)
	old := j.Connect("ses_old", "/bin/a", "a")
	sequence := old.Call("op_old", script.Request("status", "api.example.com"))
	old.End("disconnected")
	j.Seal()
	var wrapped []byte
	segment := must.Get(os.Open(j.Home.Journal() + "/sessions/00000000000000000001.seg"))
	defer segment.Close()
	for s := chain.NewScanner(segment, chain.SegmentHeaderBytes, must.Get(segment.Stat()).Size(), 0); !s.Done(); s.Skip(s.Peek()) {
		if key, err := chain.ParseKey(s.Peek()); err == nil && s.Peek().Sequence() < sequence {
			wrapped = slices.Clone(key.Wrapped)
		}
	}
	j.Pass(48 * time.Hour)
	forged := must.Get(j.Writer.OpenKey(chain.Key{Session: "ses_forged", Wrapped: wrapped}))
	must.Get(j.Writer.Append(chain.Actions, forged, 32, func(dst []byte, _ chain.Header, _ []byte) []byte { return append(dst, make([]byte, 32)...) }))
	fresh := j.Connect("ses_new", "/bin/a", "a")
	fresh.Call("op_new", script.Request("status", "api.example.com"))
	j.Close()

	a := newAuditor(t, j)
	contains(t, a.gets(0, "new.keys", "--since=2026-03-05"), "does not open are left out: 1")
	a.reads(0, "op_new", "new.keys")
}
