package term

import (
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
)

// progressDelay keeps a quick run from flashing a bar.
const progressDelay = 300 * time.Millisecond

// Progress returns a function that draws a bar of bytes on w, and one that
// erases the bar. The first is nil unless w is a terminal.
func Progress(w io.Writer, label string) (update func(done, total int64), finish func()) {
	if !IsTerminal(w) {
		return nil, func() {}
	}
	var bar *progressbar.ProgressBar
	started := time.Now()
	update = func(done, total int64) {
		if bar == nil && time.Since(started) > progressDelay {
			bar = progressbar.NewOptions64(total, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(label),
				progressbar.OptionShowBytes(true), progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionSetWidth(24))
		}
		if bar != nil {
			_ = bar.Set64(done) // a bar that cannot be drawn is no reason to stop
		}
	}
	return update, func() {
		if bar != nil {
			_, _ = io.WriteString(w, "\r\x1b[K")
		}
	}
}
