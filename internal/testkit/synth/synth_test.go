package synth

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/verify"
)

type row struct {
	chain.Header
	session string
	event   *event.Event // nil in a clear record
}

func write(t *testing.T, dir string, opts Options) []row {
	t.Helper()
	size, err := Write(dir, opts)
	if err != nil {
		t.Fatal(err)
	}
	rows := read(t, dir)
	if uint64(len(rows)) != size {
		t.Fatalf("Write returned %d for %d records", size, len(rows))
	}
	return rows
}

// read verifies the journal against its trust file, and decrypts it.
func read(t *testing.T, dir string) (rows []row) {
	t.Helper()
	identity, err := Identity(dir)
	if err != nil {
		t.Fatal(err)
	}
	trust, err := trust.Read(home.Home(dir).Trust())
	if err != nil {
		t.Fatal(err)
	}
	decoder := event.NewDecoder(identity)
	result, err := verify.Journal(t.Context(), os.DirFS(home.Home(dir).Journal()), verify.Options{
		Identity: &verify.Identity{Origin: trust.Origin, FirstDigest: trust.FirstDigest},
		Visit: func(entry *verify.Entry) error {
			e, key, err := decoder.Decode(entry.Record)
			r := row{Header: entry.Record.Header(), event: e}
			if key != nil {
				r.session = key.Session
			}
			rows = append(rows, r)
			return err
		},
	})
	if err != nil || !result.Valid() || !result.Head.Closed || len(result.Notes) > 0 {
		t.Fatalf("got %+v, %v", result, err)
	}
	return rows
}

func TestAboutAsManyRecordsAsAskedFor(t *testing.T) {
	for _, records := range []int{1, 10, 25, 100, 700} {
		for _, pace := range []Pace{Busy, Desk} {
			if got := len(write(t, t.TempDir(), Options{Records: records, Pace: pace})); got < records-5 || got > records+12 {
				t.Errorf("%d records at %s pace, for %d", got, pace, records)
			}
		}
	}
}

func TestPaceAndSize(t *testing.T) {
	for _, c := range []struct {
		pace           Pace
		records, every int
	}{{Busy, 20_000, 1000}, {Desk, 2000, 20}} {
		seals, bytes := 0, 0
		for _, r := range write(t, t.TempDir(), Options{Records: c.records, Pace: c.pace}) {
			if bytes += r.Length; r.Kind == chain.KindSeal {
				seals++
			}
		}
		if every := c.records / seals; every < c.every*3/4 || every > c.every*5/4 {
			t.Errorf("%s seals every %d records", c.pace, every)
		}
		// journald takes about 500 bytes for such an event.
		if mean := bytes / c.records; mean > 225 {
			t.Errorf("a %s record takes %d bytes", c.pace, mean)
		}
	}
}

func TestEveryKindOfEventOccurs(t *testing.T) {
	seen := map[string]bool{}
	open := map[string]bool{}
	for _, r := range write(t, t.TempDir(), Options{Records: 2000}) {
		e := r.event
		if e == nil {
			continue
		}
		seen[string(e.Type)] = true
		if e.Result != nil {
			seen[string(e.Result.State)], seen[e.Result.Error] = true, true
		}
		switch e.Type {
		case event.Decided:
			seen["call "+e.Approval.Decision] = true
		case event.SessionStart:
			open[r.session] = true
		case event.SessionEnd:
			delete(open, r.session)
		}
		if len(open) > 3 {
			seen["interleaved"] = true
		}
	}
	for _, want := range []string{
		"broker-start", "broker-stop", "vault-unlock", "vault-lock", "secret-refused", "change", "connection-refused",
		"session-start", "session-approval", "violation", "session-end", "queued", "decided", "intent", "outcome",
		"completed", "denied", "failed", "indeterminate", "locked", "not-approved", "invalid-arguments",
		"call approved", "call denied", "interleaved",
	} {
		if !seen[want] {
			t.Errorf("no %s", want)
		}
	}
}

func TestStoriesObeyTheBrokersRules(t *testing.T) {
	for seed := range uint64(6) {
		stages := map[string]string{} // of each session and operation, as a list of event types
		locked := true
		for _, r := range write(t, t.TempDir(), Options{Records: 1500, Seed: seed}) {
			e := r.event
			switch {
			case e == nil:
			case e.Type == event.VaultLock || e.Type == event.VaultUnlock:
				locked = e.Type == event.VaultLock
			case e.Type == event.Intent && locked:
				t.Fatalf("seed %d: record %d acts while the vault is locked", seed, r.Sequence)
			case e.Operation != "":
				if stages[e.Operation] == "" && e.Request == nil {
					t.Fatalf("seed %d: record %d begins an operation without its request", seed, r.Sequence)
				}
				stages[e.Operation] += " " + string(e.Type)
			case r.session != "":
				stages[r.session] += " " + string(e.Type)
			}
		}
		for id, stage := range stages {
			whole := strings.HasSuffix(stage, " outcome") && strings.Count(stage, "outcome") == 1 ||
				strings.HasPrefix(stage, " session-start") && strings.HasSuffix(stage, " session-end")
			if !whole {
				t.Errorf("seed %d: %s has%s", seed, id, stage)
			}
		}
	}
}

func TestAppendingGoesOnInTime(t *testing.T) {
	dir, began := t.TempDir(), time.Now()
	first := write(t, dir, Options{Records: 500, SegmentBytes: 20_000})
	if end := time.Unix(0, first[len(first)-1].Time); end.Before(began.Add(-time.Second)) || end.Sub(time.Unix(0, first[0].Time)) < 10*time.Second {
		t.Errorf("the story runs from %v to %v", time.Unix(0, first[0].Time), end)
	}
	rows := write(t, dir, Options{Records: 500, SegmentBytes: 20_000})
	sessions, pairs := map[string]bool{}, 1
	for i, r := range rows {
		if i > 0 && r.Time < rows[i-1].Time || r.Time > time.Now().Add(time.Millisecond).UnixNano() {
			t.Fatalf("record %d is out of time", r.Sequence)
		}
		if r.Kind == chain.KindKey && r.session != "" {
			if sessions[r.session] {
				t.Errorf("%s began twice", r.session)
			}
			sessions[r.session] = true
		}
		if r.Kind == chain.KindSegment {
			pairs++
		}
	}
	if len(rows) < 990 || pairs < 5 {
		t.Errorf("%d records in %d pairs", len(rows), pairs)
	}
}

func TestSeedFixesTheEventsButNotTheOrigin(t *testing.T) {
	origins := map[string]bool{}
	story := func(seed uint64) (lines []string) {
		dir := t.TempDir()
		for _, r := range write(t, dir, Options{Records: 200, Seed: seed}) {
			if r.Kind == chain.KindActionEvent {
				text, err := json.Marshal(r.event)
				lines = append(lines, fmt.Sprint(r.Sequence, r.session, string(text), err))
			}
		}
		origin, _, err := chain.ReadOrigin(os.DirFS(home.Home(dir).Journal()))
		if err != nil {
			t.Fatal(err)
		}
		origins[origin.Name] = true
		return lines
	}
	if a, b, c := story(7), story(7), story(8); !slices.Equal(a, b) || slices.Equal(a, c) || len(origins) != 3 {
		t.Errorf("same seed, same events: %t; other seed, same events: %t; %d origins", slices.Equal(a, b), slices.Equal(a, c), len(origins))
	}
}

func TestRealFilesAreLeftAlone(t *testing.T) {
	for _, name := range []string{"vault.age", "checkpoint.key", "trust.json", IdentityFile} {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, name), []byte("mine"), 0o600); err != nil {
			t.Fatal(err)
		}
		_, err := Write(dir, Options{Records: 20})
		if entries, _ := os.ReadDir(dir); err == nil || len(entries) != 1 {
			t.Errorf("beside %s: got %v, and %d files", name, err, len(entries))
		}
	}
}

func TestCommand(t *testing.T) {
	program, dir := testbin.Build(t, "testvectors/synth"), filepath.Join(t.TempDir(), "new", "log")
	out := testbin.Expect(t, 0, program, "--out", dir, "--records", "100", "--seed", "3", "--pace", "desk", "--segment-bytes", "8000")
	if want := fmt.Sprintf("%s has %d records\n", dir, len(read(t, dir))); out.Stdout != want {
		t.Errorf("got %q, want %q", out.Stdout, want)
	}
	keyFile, err := os.ReadFile(home.Home(dir).CheckpointKey())
	if err != nil {
		t.Fatal(err)
	}
	signer, err := checkpoint.ParseKey(keyFile)
	if trust, _ := trust.Read(home.Home(dir).Trust()); err != nil || !trust.HasKey(signer.VerifierKey()) {
		t.Errorf("the trust file does not list the checkpoint key: %v", err)
	}
	for _, args := range [][]string{
		{"--records", "5"}, {"--out", dir}, {"--out", dir, "--records", "-1"},
		{"--out", dir, "--records", "5", "--pace", "slow"}, {"--out", dir, "--records", "5", "--segment-bytes", "-1"},
	} {
		testbin.Expect(t, 2, program, args...)
	}
}

func BenchmarkWrite(b *testing.B) {
	if _, err := Write(b.TempDir(), Options{Records: b.N}); err != nil {
		b.Fatal(err)
	}
}
