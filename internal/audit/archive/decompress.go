package archive

import (
	"bufio"
	"compress/gzip"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
)

// maxWindow is what the zstd program allows by default.
const maxWindow = 128 << 20

func readZstd(c *contents) error {
	r, err := zstd.NewReader(c.buffered(), zstd.WithDecoderMaxWindow(maxWindow), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer r.Close()
	return readTar(c, &tarStream{r: r})
}

func readGzip(c *contents) error {
	source := c.buffered()
	r, err := gzip.NewReader(source)
	if err != nil {
		return err
	}
	r.Multistream(false)
	return readTar(c, &tarStream{r: &gzipMembers{source: source, member: r}})
}

// gzipMembers reads one member after another, as [gzip.Reader] would, but allows
// the zeros with which macOS's tar pads what it writes to a pipe.
type gzipMembers struct {
	source *bufio.Reader
	member *gzip.Reader
}

func (g *gzipMembers) Read(b []byte) (int, error) {
	n, err := g.member.Read(b)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	rest, err := g.source.Peek(g.source.Size())
	if errors.Is(err, io.EOF) && isZeros(rest) {
		return n, io.EOF
	}
	err = g.member.Reset(g.source)
	g.member.Multistream(false)
	return n, err
}
