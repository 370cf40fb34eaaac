package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/verify"
)

// The entries of a bundle from closedLog.
const (
	atOrigin = iota
	atKey
	atFirst
	atSecond
	_
	_
	atLast
	atClose
	allEntries
)

func hasNote(r *Report, text string) bool {
	return slices.ContainsFunc(r.Notes, func(note string) bool { return strings.Contains(note, text) })
}

func TestRecipientReadsAProvenSession(t *testing.T) {
	l := closedLog(t)
	signed := l.sign()
	file, summary := l.bundle("ours", signed)
	path := filepath.Join(t.TempDir(), "session.bundle")
	must.Do(os.WriteFile(path, file, 0o400))

	decoder := event.NewDecoder(l.recipient)
	decoder.AddRewrapped(must.Get(ReadKey(t.Context(), path)))
	var details []string
	var sequences []uint64
	report := must.Get(Verify(t.Context(), path, l.trust, func(entry *verify.Entry) error {
		sequences = append(sequences, entry.Record.Sequence())
		e, _, err := decoder.Decode(entry.Record)
		if e != nil {
			details = append(details, e.Detail)
		}
		return err
	}))
	if !report.Valid() || !report.Closed || len(report.Notes) > 0 || report.Session != "ses_ours" || report.Origin != l.trust.Origin ||
		report.Records != allEntries || report.Covered != summary.CheckpointSize || !bytes.Equal(report.Checkpoint, signed) {
		t.Errorf("got %+v with %+v", report, report.Result)
	}
	if summary != (Summary{Records: allEntries, CheckpointSize: report.Covered, Closed: true}) {
		t.Errorf("got %+v", summary)
	}
	if !slices.Equal(details, slices.Repeat([]string{"ours"}, 5)) {
		t.Errorf("read %q", details)
	}
	for sequence := range report.Covered + 2 {
		if report.IsProven(sequence) != slices.Contains(sequences, sequence) {
			t.Errorf("record %d: proven is %t", sequence, report.IsProven(sequence))
		}
	}
}

func TestDishonestBundles(t *testing.T) {
	l := closedLog(t)
	honest, _ := l.bundle("ours", l.sign())
	theirs, original := l.draft("other"), takeApart(honest)
	sequence := func(i int) uint64 { return original.record(i).Sequence() }
	rehash := func(d *draft, i int) {
		digest := d.record(i).Hash(d.list[i].previous)
		copy(d.list[i].record[len(d.list[i].record)-chain.DigestBytes:], digest[:])
	}

	for name, c := range map[string]struct {
		change   func(*draft)
		cause    verify.Cause
		sequence uint64
		findings int
	}{
		"changed event":            {func(d *draft) { d.record(atSecond).Payload()[0] ^= 1 }, verify.Modified, sequence(atSecond), 1},
		"changed last event":       {func(d *draft) { d.record(atLast).Payload()[0] ^= 1 }, verify.Modified, sequence(atLast), 1},
		"changed header":           {func(d *draft) { d.record(atSecond)[20] ^= 1 }, verify.Modified, sequence(atFirst) + 1, 1},
		"changed key header":       {func(d *draft) { d.record(atKey)[20] ^= 1 }, verify.Modified, 2, 1},
		"changed session id":       {func(d *draft) { d.record(atKey).Payload()[5] ^= 1 }, verify.Modified, sequence(atKey), 1},
		"changed previous digest":  {func(d *draft) { d.list[atFirst].previous[0] ^= 1 }, verify.Modified, sequence(atFirst), 1},
		"rehashed event":           {func(d *draft) { d.record(atSecond).Payload()[0] ^= 1; rehash(d, atSecond) }, verify.Rewritten, sequence(atSecond), 1},
		"changed proof":            {func(d *draft) { d.list[atFirst].proof[1][0] ^= 1 }, verify.Rewritten, sequence(atFirst), 1},
		"longer proof":             {func(d *draft) { d.list[atFirst].proof = append(d.list[atFirst].proof, chain.Digest{}) }, verify.Rewritten, sequence(atFirst), 1},
		"no proof":                 {func(d *draft) { d.list[atClose].proof = nil }, verify.Rewritten, sequence(atClose), 1},
		"no first event":           {func(d *draft) { d.remove(atFirst, atSecond) }, verify.Missing, sequence(atKey) + 1, 1},
		"no second event":          {func(d *draft) { d.remove(atSecond, atSecond+1) }, verify.Missing, sequence(atFirst) + 1, 1},
		"no last event":            {func(d *draft) { d.remove(atLast, atClose) }, verify.Missing, sequence(atLast-1) + 1, 1},
		"no event":                 {func(d *draft) { d.remove(atFirst, atClose) }, verify.Missing, sequence(atKey) + 1, 1},
		"no key record":            {func(d *draft) { d.remove(atKey, atFirst) }, verify.Missing, sequence(atKey), 1},
		"no record 1":              {func(d *draft) { d.remove(atOrigin, atKey) }, verify.Missing, 1, 1},
		"only record 1":            {func(d *draft) { d.remove(atKey, allEntries) }, verify.Missing, 2, 1},
		"nothing":                  {func(d *draft) { d.list = nil }, verify.Missing, 1, 1},
		"event twice":              {func(d *draft) { d.list = slices.Insert(d.list, atFirst, d.list[atFirst]) }, verify.Reordered, sequence(atFirst), 1},
		"events swapped":           {func(d *draft) { d.list[atFirst], d.list[atSecond] = d.list[atSecond], d.list[atFirst] }, verify.Reordered, sequence(atFirst), 2},
		"another session's event":  {func(d *draft) { d.list = slices.Insert(d.list, atSecond, theirs.list[atFirst]) }, verify.Inserted, theirs.record(atFirst).Sequence(), 1},
		"another session's close":  {func(d *draft) { d.list[atClose] = theirs.list[len(theirs.list)-1] }, verify.Inserted, theirs.record(len(theirs.list) - 1).Sequence(), 1},
		"another session's key":    {func(d *draft) { d.key = theirs.key }, verify.Modified, sequence(atKey), 1},
		"no key":                   {func(d *draft) { d.key = nil }, verify.Modified, sequence(atKey), 1},
		"no checkpoint":            {func(d *draft) { d.checkpoint = nil }, verify.BadCheckpoint, 1, 1},
		"checkpoint with bad sign": {func(d *draft) { d.checkpoint = breakSignature(d.checkpoint) }, verify.BadCheckpoint, 1, 1},
	} {
		d := takeApart(honest)
		c.change(d)
		report := must.Get(verifyBytes(pack(d.content()), l.trust, nil))
		if len(report.Findings) != c.findings || report.Findings[0].Cause != c.cause || report.FirstBroken() != c.sequence {
			t.Errorf("%s: got %+v, want %s at %d", name, report.Findings, c.cause, c.sequence)
		}
		if report.Closed || c.cause != verify.Reordered && !strings.Contains(name, "key") && report.IsProven(c.sequence) {
			t.Errorf("%s: closed is %t, and %v are proven", name, report.Closed, report.Proven)
		}
	}
}

func breakSignature(signed []byte) []byte {
	broken := slices.Clone(signed)
	if i := len(broken) - 20; broken[i] == 'A' {
		broken[i] = 'B'
	} else {
		broken[i] = 'A'
	}
	return broken
}

func TestDamageLeavesTheOtherRecordsProven(t *testing.T) {
	l := closedLog(t)
	d := l.draft("ours")
	d.record(atSecond).Payload()[0] ^= 1
	report := must.Get(verifyBytes(pack(d.content()), l.trust, nil))
	for i := range d.list {
		if report.IsProven(d.record(i).Sequence()) == (i == atSecond) {
			t.Errorf("entry %d: %v are proven", i, report.Proven)
		}
	}
}

func TestDroppingTheEndNeverPassesForClosed(t *testing.T) {
	l := closedLog(t)
	for keep := atFirst; keep < allEntries; keep++ {
		d := l.draft("ours")
		whole := d.content()
		d.remove(keep, allEntries)
		recounted := d.content()
		if report := must.Get(verifyBytes(pack(recounted), l.trust, nil)); report.Closed || !hasNote(report, "the end is unproven") {
			t.Errorf("%d entries: got %+v", keep, report.Result)
		}
		if report := must.Get(verifyBytes(pack(whole[:len(recounted)]), l.trust, nil)); report.Valid() || report.Findings[0].Cause != verify.Truncated {
			t.Errorf("%d entries of those announced: got %+v", keep, report.Result)
		}
	}
}

func TestEveryByteOfTheFileCounts(t *testing.T) {
	l := closedLog(t)
	file, _ := l.bundle("ours", l.sign())
	refused := func(changed []byte) bool {
		report, err := verifyBytes(changed, l.trust, nil)
		return err == nil && !report.Valid() && report.FirstBroken() > 0
	}
	for i := range file {
		changed := slices.Clone(file)
		changed[i] ^= 1 << (i % 8)
		if !refused(changed) {
			t.Errorf("a change to byte %d is no finding", i)
		}
		if i >= len(magic) && i%16 == 0 && !refused(file[:i]) {
			t.Errorf("a cut at byte %d is no finding", i)
		}
	}
	if !refused(append(slices.Clone(file), 0)) || !refused(pack(append(takeApart(file).content(), 0))) {
		t.Error("an added byte is no finding")
	}
}

// The checksum stops accidents only. This is about someone who recomputes it.
func TestEveryByteOfTheContentIsCheckedOrHarmless(t *testing.T) {
	l := closedLog(t)
	d := l.draft("ours")
	content := d.content()
	keyAt := bytes.Index(content, d.key)
	for i := range content {
		changed := slices.Clone(content)
		changed[i] ^= 1 << (i % 8)
		report, err := verifyBytes(pack(changed), l.trust, nil)
		if err != nil || !report.Valid() {
			continue
		}
		// Only the recipient can tell that the age file no longer holds the key.
		decoder := event.NewDecoder(l.recipient)
		decoder.AddRewrapped(report.Key)
		if i < keyAt || i >= keyAt+len(d.key) || decoder.Observe(d.record(atKey)).Unwrap() == nil {
			t.Errorf("a change to byte %d goes unnoticed", i)
		}
	}
}

func TestTrust(t *testing.T) {
	l := closedLog(t)
	file, _ := l.bundle("ours", l.sign())
	namesake, stranger := newLog(t, l.trust.Origin).trust, newLog(t, "example.com/other").trust

	if report := must.Get(verifyBytes(file, nil, nil)); !report.Valid() || !hasNote(report, "anyone could have made") {
		t.Errorf("without trust: got %+v", report.Result)
	}
	sameKeys := &checkpoint.Trust{Origin: l.trust.Origin, FirstDigest: namesake.FirstDigest, Keys: l.trust.Keys}
	for _, trust := range []*checkpoint.Trust{namesake, stranger, sameKeys} {
		if report := must.Get(verifyBytes(file, trust, nil)); report.Valid() || report.Findings[0].Cause != verify.Foreign {
			t.Errorf("another log: got %+v", report.Result)
		}
	}
	stale := &checkpoint.Trust{Origin: l.trust.Origin, FirstDigest: l.trust.FirstDigest, Keys: namesake.Keys}
	if _, err := verifyBytes(file, stale, nil); !errors.Is(err, checkpoint.ErrUnknownSigner) {
		t.Errorf("an unknown signer: got %v", err)
	}
}

func TestOtherFiles(t *testing.T) {
	dir := t.TempDir()
	for _, text := range []string{"", "SPOOR", "SPOORSEG\x00\x00\x00\x01", `{"origin":"example.com"}`} {
		must.Do(os.WriteFile(filepath.Join(dir, "f"), []byte(text), 0o600))
		if _, err := Verify(t.Context(), filepath.Join(dir, "f"), nil, nil); !errors.Is(err, ErrNotBundle) {
			t.Errorf("%q: got %v", text, err)
		}
	}
	if _, err := Verify(t.Context(), dir, nil, nil); !errors.Is(err, ErrNotBundle) {
		t.Errorf("a folder: got %v", err)
	}
	newer := append(be.AppendUint32([]byte(magic), version+1), "whatever format 2 holds"...)
	sum := sha256.Sum256(newer)
	if _, err := verifyBytes(append(newer, sum[:]...), nil, nil); !errors.As(err, new(*VersionError)) {
		t.Errorf("a newer format: got %v", err)
	}
}

// flaky fails once it has been read so many times.
type flaky struct {
	io.ReaderAt
	reads int
}

var errDisk = errors.New("the disk failed")

func (f *flaky) ReadAt(b []byte, offset int64) (int, error) {
	if f.reads--; f.reads < 0 {
		return 0, errDisk
	}
	return f.ReaderAt.ReadAt(b, offset)
}

func TestFailuresAreNotFindings(t *testing.T) {
	l := closedLog(t)
	file, _ := l.bundle("ours", l.sign())
	for reads := 0; ; reads++ {
		report, err := verifyFile(t.Context(), &flaky{bytes.NewReader(file), reads}, int64(len(file)), &checker{trust: l.trust})
		if err == nil && report.Valid() && reads > 2 {
			break
		} else if !errors.Is(err, errDisk) {
			t.Fatalf("after %d reads: got %+v, %v", reads, report, err)
		}
	}
	if _, err := verifyBytes(file, l.trust, func(*verify.Entry) error { return io.ErrClosedPipe }); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("a visitor's error became %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := verifyFile(ctx, bytes.NewReader(file), int64(len(file)), &checker{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelling gave %v", err)
	}
}

func TestBombsAreRefusedEarly(t *testing.T) {
	l := closedLog(t)
	d := l.draft("ours")
	d.entries = 1 << 60
	endless := pack(append(d.append(nil), make([]byte, 32<<20)...))
	report := must.Get(verifyBytes(endless, l.trust, nil))
	// An entry of zeros has 37 bytes.
	if read := (len(report.Findings) + report.Omitted) * 37; report.Valid() || read > maxExpansion*len(endless)+expansionSlack+37 {
		t.Errorf("read %d bytes from a file of %d", read, len(endless))
	}
	for _, content := range [][]byte{
		{0xff, 0xff, 0xff, 0xff},
		slices.Concat(d.append(nil), make([]byte, chain.DigestBytes), []byte{0xff, 0xff, 0xff, 0xff}),
		slices.Concat(d.append(nil), make([]byte, chain.DigestBytes+4), []byte{maxProofHashes + 1}),
	} {
		if report := must.Get(verifyBytes(pack(content), l.trust, nil)); report.Valid() || !strings.Contains(report.Findings[0].Detail, "the limit is") {
			t.Errorf("got %+v", report.Findings)
		}
	}
}

// fuzz checks that whatever passes, and whatever is proven, is the journal's own.
func fuzz(f *testing.F, seed func(file []byte) []byte, toFile func([]byte) []byte) {
	l := closedLog(f)
	file, _ := l.bundle("ours", l.sign())
	genuine := map[uint64][]byte{}
	l.walk(func(e *verify.Entry) error {
		genuine[e.Record.Sequence()] = slices.Clone(e.Record)
		return nil
	})
	f.Add(seed(file))
	f.Fuzz(func(t *testing.T, input []byte) {
		seen := map[uint64][]byte{}
		report, err := verifyBytes(toFile(input), l.trust, func(e *verify.Entry) error {
			seen[e.Record.Sequence()] = slices.Clone(e.Record)
			return nil
		})
		if err != nil {
			return
		}
		for sequence, r := range seen {
			if (report.Valid() || report.IsProven(sequence)) && !bytes.Equal(r, genuine[sequence]) {
				t.Fatalf("a forged record %d passes", sequence)
			}
		}
		if report.Closed && len(seen) != allEntries {
			t.Fatalf("%d records pass for the whole session", len(seen))
		}
	})
}

func FuzzFile(f *testing.F) { fuzz(f, bytes.Clone, bytes.Clone) }

func FuzzContent(f *testing.F) {
	fuzz(f, func(file []byte) []byte { return takeApart(file).content() }, pack)
}
