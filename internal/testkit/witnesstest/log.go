package witnesstest

import (
	"crypto/rand"
	"io/fs"
	"os"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// Origin is the name of every [Log].
const Origin = "example.com/laptop"

// A Log is a home with a journal of random events in small segments, a
// checkpoint key and a trust file.
type Log struct {
	Home   home.Home
	Trust  *checkpoint.Trust
	Signer *checkpoint.Signer

	t       testing.TB
	digests []chain.Digest
}

var smallSegments = chain.Options{SegmentBytes: 2 << 10}

// NewLog writes a log with this many events, and a few more records.
func NewLog(t testing.TB, events int) *Log {
	t.Helper()
	l := &Log{Home: home.Home(t.TempDir()), t: t}
	w, err := chain.Create(l.Home.Disk(), Origin, "", smallSegments)
	must.OK(l.t, err)
	l.write(w, events, 40)
	keyFile, key, err := checkpoint.GenerateKey(Origin)
	must.OK(l.t, err)
	l.Signer, err = checkpoint.ParseKey(keyFile)
	must.OK(l.t, err)
	l.Trust = &checkpoint.Trust{Origin: Origin, FirstDigest: l.digests[0], Keys: []string{key}}
	trustFile, err := l.Trust.Encode()
	must.OK(l.t, err)
	must.OK(l.t, os.WriteFile(l.Home.CheckpointKey(), keyFile, 0o600))
	must.OK(l.t, os.WriteFile(l.Home.Trust(), trustFile, 0o644))
	return l
}

// Grow appends events.
func (l *Log) Grow(events int) { l.GrowBy(events, 40) }

// GrowBy appends events of a given size.
func (l *Log) GrowBy(events, payloadBytes int) {
	l.t.Helper()
	w, err := chain.Open(l.Home.Disk(), smallSegments)
	must.OK(l.t, err)
	l.write(w, events, payloadBytes)
}

func (l *Log) write(w *chain.Writer, events, payloadBytes int) {
	l.t.Helper()
	key, err := w.OpenKey(chain.Key{Wrapped: []byte(rand.Text())})
	must.OK(l.t, err)
	for i := range events {
		_, err := w.Append(chain.Journals[i%2], key, payloadBytes, func(dst []byte, _ chain.Header, _ []byte) []byte {
			payload := make([]byte, payloadBytes)
			rand.Read(payload)
			return append(dst, payload...)
		})
		must.OK(l.t, err)
	}
	must.OK(l.t, w.CloseKey(key))
	must.OK(l.t, w.Close())
	leaves := make([]chain.NodeID, w.Size())
	for i := range leaves {
		leaves[i].Index = uint64(i)
	}
	l.digests, err = chain.Nodes(l.Journal(), leaves)
	must.OK(l.t, err)
}

// Copy returns a backup of the log, which forks from it once both have grown.
func (l *Log) Copy() *Log {
	l.t.Helper()
	backup := *l
	backup.Home = home.Home(l.t.TempDir())
	must.OK(l.t, os.CopyFS(string(backup.Home), os.DirFS(string(l.Home))))
	return &backup
}

// Journal returns the journal's folder.
func (l *Log) Journal() fs.FS { return os.DirFS(l.Home.Journal()) }

// Size returns the number of records.
func (l *Log) Size() uint64 { return uint64(len(l.digests)) }

// Digest returns a record's digest.
func (l *Log) Digest(sequence uint64) chain.Digest { return l.digests[sequence-1] }

// Checkpoint returns the checkpoint at a size.
func (l *Log) Checkpoint(size uint64) checkpoint.Checkpoint {
	return checkpoint.Checkpoint{Origin: Origin, Size: size, Root: chain.Digest(rootOf(l.digests[:size]))}
}

// Signed returns the signed checkpoint at a size.
func (l *Log) Signed(size uint64) []byte {
	l.t.Helper()
	signed, err := l.Signer.Sign(l.t.Context(), l.Checkpoint(size))
	must.OK(l.t, err)
	return signed
}

// rootOf is the definition in RFC 6962, section 2.1.
func rootOf(leaves []chain.Digest) tlog.Hash {
	if len(leaves) == 1 {
		return tlog.Hash(leaves[0])
	}
	k := 1
	for 2*k < len(leaves) {
		k *= 2
	}
	return tlog.NodeHash(rootOf(leaves[:k]), rootOf(leaves[k:]))
}
