// Package script writes journals in which a test chooses every event, its time
// and its damage. They go through the real writer.
package script

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// Start is the time of each journal's first record, a Tuesday.
var Start = time.Date(2026, 3, 3, 9, 0, 0, 0, time.UTC)

// A Journal is a home without a vault, and its open writer.
type Journal struct {
	Home home.Home
	// Identity is a plain identity file that reads the journal.
	Identity  string
	Recipient age.Recipient
	Writer    *chain.Writer
	Recorder  *event.Recorder

	t       testing.TB
	options chain.Options
	elapsed atomic.Int64
}

// New starts a journal. A segmentBytes of 0 is the default.
func New(t testing.TB, segmentBytes int64) *Journal {
	t.Helper()
	identity, recipient := NewIdentity(t)
	j := create(t, chain.Origin{Name: "laptop.example/spoor"}, recipient, segmentBytes)
	j.Identity = identity
	return j
}

// Sibling starts another log that the same identity reads.
func (j *Journal) Sibling(origin chain.Origin) *Journal {
	sibling := create(j.t, origin, j.Recipient, j.options.SegmentBytes)
	sibling.Identity = j.Identity
	return sibling
}

func create(t testing.TB, log chain.Origin, recipient age.Recipient, segmentBytes int64) *Journal {
	j := &Journal{t: t, Home: home.Home(t.TempDir()), Recipient: recipient}
	j.options = chain.Options{SegmentBytes: segmentBytes, Now: func() time.Time { return Start.Add(time.Duration(j.elapsed.Load())) }}

	origin := log.Name
	writer, err := chain.Create(j.Home.Disk(), origin, log.Predecessor, j.options)
	must.OK(j.t, err)
	j.attach(writer)
	t.Cleanup(func() { _ = j.Writer.Close() }) // most tests have closed it

	_, first, err := chain.ReadOrigin(os.DirFS(j.Home.Journal()))
	must.OK(j.t, err)
	key, verifier, err := checkpoint.GenerateKey(origin)
	must.OK(j.t, err)
	trust, err := (&checkpoint.Trust{Origin: origin, FirstDigest: first, Keys: []string{verifier}}).Encode()
	must.OK(j.t, err)
	must.OK(j.t, os.WriteFile(j.Home.CheckpointKey(), key, 0o600))
	must.OK(j.t, os.WriteFile(j.Home.Trust(), trust, 0o600))
	return j
}

// NewIdentity returns the path of a new identity file, and its recipient.
func NewIdentity(t testing.TB) (string, *age.X25519Recipient) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "identity.txt")
	identity, err := age.GenerateX25519Identity()
	if err == nil {
		err = os.WriteFile(path, []byte(identity.String()+"\n"), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return path, identity.Recipient()
}

func (j *Journal) attach(writer *chain.Writer) {
	recorder, err := event.NewRecorder(writer, []age.Recipient{j.Recipient})
	must.OK(j.t, err)
	j.Writer, j.Recorder = writer, recorder
}

// Pass moves the clock, which stands still otherwise.
func (j *Journal) Pass(d time.Duration) { j.elapsed.Add(int64(d)) }

// Record writes an event of the broker's, and returns its sequence.
func (j *Journal) Record(e event.Event) uint64 {
	sequence, err := j.Recorder.Record(&e)
	must.OK(j.t, err)
	return sequence
}

// Seal makes all that was written durable and proven.
func (j *Journal) Seal() { must.OK(j.t, j.Writer.Seal()) }

// Close shuts the writer down.
func (j *Journal) Close() { must.OK(j.t, j.Writer.Close()) }

// Reopen starts the next writer.
func (j *Journal) Reopen() {
	writer, err := chain.Open(j.Home.Disk(), j.options)
	must.OK(j.t, err)
	j.attach(writer)
}

// Crash leaves the files as if the writer had died after last wrote its events,
// and before the head covered them.
func (j *Journal) Crash(last func()) {
	j.Seal()
	head := filepath.Join(j.Home.Journal(), chain.HeadPath)
	before := j.Snapshot()[head]
	last()
	must.OK(j.t, j.Writer.Sync())
	files := j.Snapshot()
	j.Close()
	files[head] = before
	j.Restore(files)
}

// Snapshot returns the content of each file of the home.
func (j *Journal) Snapshot() map[string][]byte {
	files := map[string][]byte{}
	must.OK(j.t, filepath.WalkDir(string(j.Home), func(path string, _ fs.DirEntry, err error) error {
		// Folders cannot be read, and the head's draft comes and goes.
		if content, err := os.ReadFile(path); err == nil {
			files[path] = content
		}
		return err
	}))
	return files
}

// Restore puts a snapshot back.
func (j *Journal) Restore(files map[string][]byte) {
	for path, content := range files {
		must.OK(j.t, os.WriteFile(path, content, 0o600))
	}
}

// Edit replaces a record's bytes with what change returns.
func (j *Journal) Edit(sequence uint64, change func(record []byte) []byte) {
	j.t.Helper()
	listing, err := chain.List(os.DirFS(j.Home.Journal()))
	must.OK(j.t, err)
	for _, id := range listing.Segments {
		path := filepath.Join(j.Home.Journal(), id.Path())
		content, err := os.ReadFile(path)
		must.OK(j.t, err)
		s := chain.NewScanner(bytes.NewReader(content), chain.SegmentHeaderBytes, int64(len(content)), 0)
		for !s.Done() {
			switch r, start := s.Peek(), int(s.Offset()); {
			case r == nil:
				s.Resync(int64(len(content))) // past earlier damage
			case r.Sequence() != sequence:
				s.Skip(r)
			default:
				must.OK(j.t, os.WriteFile(path, slices.Concat(content[:start], change(r), content[start+len(r):]), 0o600))
				return
			}
		}
	}
	j.t.Fatalf("there is no record %d", sequence)
}

// Flip changes a bit of a record's payload, for [Journal.Edit].
func Flip(record []byte) []byte {
	record[chain.HeaderBytes] ^= 1
	return record
}

// Remove takes a record out, for [Journal.Edit].
func Remove([]byte) []byte { return nil }
