package bundle

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io/fs"
	"os"
	"slices"
	"testing"

	"filippo.io/age"
	"github.com/klauspost/compress/zstd"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/verify"
)

// A log is a journal in which the sessions ses_ours and ses_other take turns.
type log struct {
	home        home.Home
	recorder    *event.Recorder
	ours, other *event.Session
	owner       *age.X25519Identity
	recipient   *age.X25519Identity
	signer      *checkpoint.Signer
	trust       *checkpoint.Trust
}

func newLog(t testing.TB, origin string) *log {
	t.Helper()
	l := &log{home: home.Home(t.TempDir()), owner: must.Get(age.GenerateX25519Identity()), recipient: must.Get(age.GenerateX25519Identity())}
	w := must.Get(chain.Create(l.home.Disk(), origin, "", chain.Options{SegmentBytes: 2500}))
	t.Cleanup(func() { _ = w.Close() })
	keyFile, verifierKey, err := checkpoint.GenerateKey(origin)
	must.Do(err)
	_, first, err := chain.ReadOrigin(l.journal())
	must.Do(err)
	l.signer, l.trust = must.Get(checkpoint.ParseKey(keyFile)), &checkpoint.Trust{Origin: origin, FirstDigest: first, Keys: []string{verifierKey}}
	l.recorder = must.Get(event.NewRecorder(w, []age.Recipient{l.owner.Recipient()}))
	l.other, l.ours = must.Get(l.recorder.OpenSession("ses_other")), must.Get(l.recorder.OpenSession("ses_ours"))
	return l
}

// closedLog has a session of five events that is over.
func closedLog(t testing.TB) *log {
	l := newLog(t, "example.com/log")
	l.talk(5)
	must.Do(l.ours.Close())
	must.Get(l.other.Record(&event.Event{Type: event.Intent, Detail: "theirs"}))
	must.Do(l.recorder.Close())
	return l
}

func (l *log) talk(turns int) {
	for range turns {
		must.Get(l.ours.Record(&event.Event{Type: event.Intent, Detail: "ours"}))
		must.Get(l.other.Record(&event.Event{Type: event.Intent, Detail: "theirs"}))
		must.Get(l.recorder.Record(&event.Event{Type: event.SecretRefused, Detail: "the broker's"}))
	}
	must.Do(l.recorder.Seal())
}

func (l *log) journal() fs.FS { return os.DirFS(l.home.Journal()) }

func (l *log) walk(visit func(*verify.Entry) error) *verify.Result {
	result := must.Get(verify.Journal(context.Background(), l.journal(), verify.Options{Visit: visit}))
	if !result.Valid() {
		panic(result.Findings[0])
	}
	return result
}

// sign returns a checkpoint of the journal as it is now.
func (l *log) sign() []byte {
	result := l.walk(nil)
	return must.Get(l.signer.Sign(context.Background(), checkpoint.Checkpoint{Origin: result.Origin, Size: result.Head.Size, Root: result.Root}))
}

func (l *log) selectSession(prefix string) *Selection {
	s := Select(prefix, []age.Identity{l.owner})
	_, _, err := s.Settle(l.walk(s.Visit))
	must.Do(err)
	return s
}

func (l *log) bundle(session string, signed []byte) ([]byte, Summary) {
	var file bytes.Buffer
	summary := must.Get(l.selectSession(session).Write(&file, l.journal(), signed, []age.Recipient{l.recipient.Recipient()}))
	return file.Bytes(), summary
}

// A draft is a bundle taken apart.
type draft struct {
	preface
	list []entry
}

func (l *log) draft(session string) *draft {
	file, _ := l.bundle(session, l.sign())
	return takeApart(file)
}

func takeApart(file []byte) *draft {
	c := must.Get(openContainer(context.Background(), bytes.NewReader(file), int64(len(file))))
	defer c.close()
	d := &draft{preface: must.Get(c.preface())}
	d.list = make([]entry, d.entries)
	for i := range d.list {
		must.Do(c.entry(&d.list[i]))
	}
	return d
}

func (d *draft) record(i int) chain.Record { return d.list[i].record }

func (d *draft) remove(from, to int) { d.list = slices.Delete(d.list, from, to) }

// content announces the entries that the draft now has.
func (d *draft) content() []byte {
	d.entries = uint64(len(d.list))
	b := d.append(nil)
	for _, e := range d.list {
		b = e.append(b)
	}
	return b
}

var forgersEncoder = must.Get(zstd.NewWriter(nil, zstd.WithWindowSize(windowBytes), zstd.WithEncoderLevel(zstd.SpeedFastest)))

// pack makes a file with a true checksum, as a careful forger would.
func pack(content []byte) []byte {
	file := forgersEncoder.EncodeAll(content, be.AppendUint32([]byte(magic), version))
	sum := sha256.Sum256(file)
	return append(file, sum[:]...)
}

func verifyBytes(file []byte, trust *checkpoint.Trust, visit func(*verify.Entry) error) (*Report, error) {
	return verifyFile(context.Background(), bytes.NewReader(file), int64(len(file)), &checker{name: "b", trust: trust, visit: visit})
}
