package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/flate"
	"compress/gzip"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/zstd"

	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

const (
	head    = "SPOORHED and so on"
	segment = "actions/00000000000000000001.seg"
)

type member struct{ name, content string }

// home returns a home's files, and more.
func home(more ...member) []member {
	return append([]member{{"h/journal/head", head}, {"h/journal/" + segment, "records"}, {"h/trust.json", "{}"}}, more...)
}

func zipOf(method uint16, members ...member) []byte {
	return zipWith(func(z *zip.Writer) {
		for _, m := range members {
			must.Get(io.WriteString(must.Get(z.CreateHeader(&zip.FileHeader{Name: m.name, Method: method})), m.content))
		}
	})
}

func zipWith(fill func(*zip.Writer)) []byte {
	var b bytes.Buffer
	z := zip.NewWriter(&b)
	fill(z)
	must.Get(0, z.Close())
	return b.Bytes()
}

func rawZip(h zip.FileHeader, raw []byte) []byte {
	h.Name = "journal/head"
	h.CompressedSize64 = uint64(len(raw))
	return zipWith(func(z *zip.Writer) { must.Get(must.Get(z.CreateRaw(&h)).Write(raw)) })
}

func deflated(content string) []byte {
	var b bytes.Buffer
	w := must.Get(flate.NewWriter(&b, flate.BestSpeed))
	must.Get(io.WriteString(w, content))
	must.Get(0, w.Close())
	return b.Bytes()
}

// block returns one tar header and its content, including those that a [tar.Writer] refuses.
func block(kind byte, name string, size int64, content string) []byte {
	b := make([]byte, tarBlock+(len(content)+tarBlock-1)/tarBlock*tarBlock)
	copy(b, name)
	copy(b[124:], fmt.Sprintf("%011o", size))
	b[156] = kind
	copy(b[tarBlock:], content)
	return patched(b, 257, "ustar\x0000")
}

// patched changes a tar header, and mends its checksum.
func patched(b []byte, offset int, text string) []byte {
	copy(b[offset:], text)
	copy(b[148:], "        ")
	sum := 0
	for _, c := range b[:tarBlock] {
		sum += int(c)
	}
	copy(b[148:], fmt.Sprintf("%06o\x00", sum))
	return b
}

func plain(name, content string) []byte {
	return block(tar.TypeReg, name, int64(len(content)), content)
}

func pax(kind byte, record string) []byte {
	record = fmt.Sprintf("%d %s\n", len(record)+4, record)
	return block(kind, "pax", int64(len(record)), record)
}

// tarOf ends with the blocks.
func tarOf(members []member, blocks ...[]byte) (b []byte) {
	for _, m := range members {
		b = append(b, plain(m.name, m.content)...)
	}
	return slices.Concat(b, slices.Concat(blocks...), make([]byte, 2*tarBlock))
}

func gzipOf(content []byte) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	must.Get(w.Write(content))
	must.Get(0, w.Close())
	return b.Bytes()
}

func zstdOf(content []byte) []byte { return must.Get(zstd.NewWriter(nil)).EncodeAll(content, nil) }

func readBytes(b []byte) (*Archive, error) {
	return read(io.NewSectionReader(bytes.NewReader(b), 0, int64(len(b))))
}

func sound() map[string][]byte {
	bystanders := home(member{"h/repo/.git/HEAD", "ref"}, member{"bin/head", "ELF"}, member{"Makefile", ""}, member{"makefile", ""},
		member{"__MACOSX/h/journal/._head", ""}, member{"kit/trust.json", "other"}, member{"h/vault.age", "secret"})
	whole := tarOf(bystanders, block(tar.TypeSymlink, "h/latest", 0, ""), block(tar.TypeDir, "./h/", 0, ""), block(tar.TypeDir, "h/", 0, ""))
	var backslashes []member
	for _, m := range home() {
		backslashes = append(backslashes, member{strings.ReplaceAll(m.name, "/", `\`), m.content})
	}
	return map[string][]byte{
		"stored":            zipOf(zip.Store, bystanders...),
		"deflated":          zipOf(zip.Deflate, bystanders...),
		"from PowerShell":   zipOf(zip.Deflate, backslashes...),
		"tar":               whole,
		"from git archive":  slices.Concat(pax(tar.TypeXGlobalHeader, "comment=abc"), whole),
		"with a long name":  tarOf(home()[1:], pax(tar.TypeXHeader, "path=h/journal/head"), plain("h/jour", head)),
		"with a prefix":     tarOf(home()[1:], patched(plain("head", head), 345, "h/journal")),
		"gzip":              gzipOf(whole),
		"gzip with padding": append(gzipOf(whole), make([]byte, 9000)...),
		"gzip in members":   append(gzipOf(whole[:700]), gzipOf(whole[700:])...),
		"zstd":              zstdOf(whole),
	}
}

func TestSoundArchives(t *testing.T) {
	for name, b := range sound() {
		t.Run(name, func(t *testing.T) {
			a, err := readBytes(b)
			must.OK(t, err)
			must.OK(t, fstest.TestFS(a.Journal, "head", segment))
			got := []string{a.Folder, string(must.Get(fs.ReadFile(a.Journal, "head"))), string(must.Get(fs.ReadFile(a.Journal, segment))), string(must.Get(io.ReadAll(a.Trust)))}
			if want := []string{"h/journal", head, "records", "{}"}; !slices.Equal(got, want) {
				t.Errorf("got %q", got)
			}
		})
	}
}

type refusal struct {
	archive []byte
	want    string
}

// hostileNames are refused in a zip and in a tar alike.
var hostileNames = map[string]string{
	"../x":                    "leads out",
	"h/../h/journal/head":     "leads out",
	`h\..\..\x`:               "leads out",
	"/h/journal/head":         "leads out",
	"C:/x":                    "leads out",
	"h/journal/head":          "two entries",
	"./h//journal/./head":     "two entries",
	"h/trust.json":            "two entries",
	"h/journal/HEAD":          "on some systems",
	"h/journal/head.":         "on some systems",
	"h/journal/head::$DATA":   "on some systems",
	"h/journal/he\u200cad":    "on some systems",
	`h\journal\head`:          "on some systems",
	"h/Trust.json":            "on some systems",
	"h/journal/\u017fessions": "on some systems",
	"H/journal/head":          "more than one journal",
	"h/old/" + segment:        "more than one journal",
	"h/journal/x/" + segment:  "more than one journal",
	"other/journal/head":      "more than one journal",
	"emptied/vault.age":       "more than one journal",
	"h/journal":               "a link or a file",
	"h/journal/head/x":        "a link or a file",
}

func hostile() map[string]refusal {
	const twoWays = "more than one way"
	z, whole := zipOf(zip.Store, home()...), tarOf(home())
	sum := crc32.ChecksumIEEE([]byte(head))
	honest := zip.FileHeader{Method: zip.Deflate, CRC32: sum, UncompressedSize64: uint64(len(head))}
	with := func(change func(*zip.FileHeader)) []byte {
		h := honest
		change(&h)
		return rawZip(h, deflated(head))
	}
	// Its directory leaves out the last entry.
	unlisted := zipOf(zip.Store, home(member{"h/journal/head", "evil"})...)
	last := bytes.LastIndex(unlisted, []byte(directorySignature))
	end := slices.Clone(unlisted[len(unlisted)-22:])
	le.PutUint32(end[8:], 3<<16|3)
	le.PutUint32(end[12:], uint32(last)-le.Uint32(end[16:]))
	unlisted = append(unlisted[:last], end...)

	cases := map[string]refusal{
		"zip: another local name": {bytes.Replace(z, []byte("h/trust.json"), []byte("h/trust.jsoX"), 1), "disagree"},
		"zip: an unlisted entry":  {unlisted, "does not account"},
		"zip: two, joined":        {slices.Concat(zipOf(zip.Store, member{"h/journal/head", "evil"}), z), twoWays},
		"zip: bytes at the end":   {slices.Concat(z, []byte("more")), "does not account"},
		"zip: a changed byte":     {bytes.Replace(z, []byte("records"), []byte("recordz"), 1), "checksum"},
		"zip: cut short":          {z[:len(z)-30], "not a valid zip"},
		"zip: slack after data":   {rawZip(honest, append(deflated(head), localSignature...)), "could hide"},
		"zip: an early end":       {zipOf(zip.Store, home(member{"x", descriptorSignature + strings.Repeat("\x00", 12) + localSignature})...), "could hide"},
		"zip: a second name":      {with(func(h *zip.FileHeader) { h.Extra = []byte("up\x06\x00\x01CRC!x") }), "disagree"},
		"zip: a link":             {with(func(h *zip.FileHeader) { h.SetMode(fs.ModeSymlink) }), "is a link"},
		"zip: encrypted":          {with(func(h *zip.FileHeader) { h.Flags = flagEncrypted }), "encrypted"},
		"zip: a bomb":             {with(func(h *zip.FileHeader) { h.UncompressedSize64 = 1 << 31 }), "expands"},
		"zip: a bomb that lies":   {rawZip(honest, deflated(strings.Repeat("0", 1<<16))), "larger than it claims"},

		"tar: a link":             {tarOf(home(), block(tar.TypeSymlink, "h/journal/sessions", 0, "")), "is a link"},
		"tar: a hard link":        {tarOf(home()[1:], block(tar.TypeLink, "h/journal/head", 0, "")), "is a link"},
		"tar: a linked trust":     {tarOf(home()[:2], block(tar.TypeSymlink, "h/trust.json", 0, "")), "is a link"},
		"tar: a pipe":             {tarOf(home(), block(tar.TypeFifo, "h/journal/x", 0, "")), "special file"},
		"tar: through a link":     {tarOf(home(), block(tar.TypeSymlink, "x", 0, ""), plain("X/head", "evil")), "a link or a file"},
		"tar: two, joined":        {slices.Concat(whole, tarOf([]member{{"h/journal/head", "evil"}})), "after its end"},
		"tar: and a zip":          {tarOf(home(member{"x", string(z)})), "zip programs"},
		"tar: named as a zip":     {tarOf([]member{{localSignature, ""}}), "begins both"},
		"tar: cut at an entry":    {whole[:4*tarBlock], "unexpected EOF"},
		"tar: a global name":      {tarOf(home(), pax(tar.TypeXGlobalHeader, "path=h/journal/head"), plain("x", "evil")), "global header"},
		"tar: two long names":     {tarOf(home(), pax(tar.TypeXHeader, "path=h/journal/head"), block(tar.TypeGNULongName, "l", 1, "x"), plain("x", "evil")), "also named"},
		"tar: two pax headers":    {tarOf(home(), pax(tar.TypeXHeader, "path=h/journal/head"), pax(tar.TypeXHeader, "comment=abc"), plain("x", "evil")), "disagree"},
		"tar: two sizes":          {tarOf(home(), pax(tar.TypeXHeader, "size=1024"), plain("x", ""), plain("h/journal/head", "evil")), "disagree"},
		"tar: a doubtful prefix":  {tarOf(home(), patched(patched(plain("head", "evil"), 345, "h/journal"), 263, "xx")), "disagree"},
		"tar: a doubtful size":    {tarOf(home(), patched(plain("x", string(plain("h/journal/head", "evil"))), 124, "\x00")), "disagree"},
		"gzip: of something else": {gzipOf([]byte("text")), "does not begin with a tar"},
		"tar: a folder with data": {tarOf(home(), block(tar.TypeDir, "x/", 1024, ""), plain("y", "hidden")), "has content"},
		"tar: an unknown type":    {tarOf(home(), block('X', "x", 0, "")), "not every program"},
		"gzip: a bomb":            {gzipOf(block(tar.TypeReg, "x", 1<<32, "")), "expands"},
		"zstd: a bomb":            {zstdOf(block(tar.TypeReg, "h/journal/"+segment, 1<<30, "")), "expands"},
		"zstd: endless headers":   {zstdOf(bytes.Repeat(pax(tar.TypeXHeader, "comment=abc"), 5000)), "MiB of headers"},
		"gzip: two, joined":       {slices.Concat(gzipOf(whole), gzipOf(whole)), "after its end"},
		"gzip: bytes at the end":  {append(gzipOf(whole), "some more bytes"...), "invalid header"},
	}
	for name, want := range hostileNames {
		cases["zip: "+name] = refusal{zipOf(zip.Deflate, home(member{name, "evil"})...), want}
		cases["tar: "+name] = refusal{tarOf(home(member{name, "evil"})), want}
	}
	return cases
}

func TestHostileArchivesAreRefused(t *testing.T) {
	for name, c := range hostile() {
		if _, err := readBytes(c.archive); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

func TestNoRoomIsNotBlamedOnTheArchive(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir()+"/absent")
	if _, err := readBytes(sound()["gzip"]); !strings.Contains(hint.Of(err), "$TMPDIR") {
		t.Errorf("got %v", err)
	}
}

// FuzzRead wants the head of an accepted archive to be the only one that the
// standard library would unpack.
func FuzzRead(f *testing.F) {
	for _, b := range sound() {
		f.Add(b)
	}
	for _, c := range hostile() {
		f.Add(c.archive)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		a, err := readBytes(b)
		if err != nil {
			return
		}
		got, err := fs.ReadFile(a.Journal, "head")
		if err != nil || len(got) == 0 {
			return
		}
		if z, err := zip.NewReader(bytes.NewReader(b), int64(len(b))); err == nil {
			if want, err := fs.ReadFile(z, strings.TrimPrefix(a.Folder+"/head", "./")); err == nil && !bytes.Equal(got, want) {
				t.Errorf("the head is %q, and in package zip %q", got, want)
			}
		}
		r := tar.NewReader(bytes.NewReader(b))
		for h, err := r.Next(); err == nil; h, err = r.Next() {
			if want, _ := io.ReadAll(r); h.Name == a.Folder+"/head" && h.Typeflag == tar.TypeReg && !bytes.Equal(got, want) {
				t.Errorf("the head is %q, and in package tar %q", got, want)
			}
		}
	})
}

func TestAnEmptiedJournalIsNotPassedOverForACopy(t *testing.T) {
	archive := zipOf(zip.Store, home(member{"emptied/trust.json", "{}"}, member{"emptied/journal/", ""})...)
	if _, err := readBytes(archive); err == nil || !strings.Contains(err.Error(), "more than one journal") {
		t.Errorf("got %v", err)
	}
}
