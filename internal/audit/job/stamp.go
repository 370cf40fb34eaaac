package job

import (
	"time"

	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// A Stamp is the file that keeps the date of the last full run.
type Stamp struct {
	// Due says that no full run has passed today.
	Due bool

	path, today string
}

// ReadStamp takes anything but today's date, a date in the future or no file
// included, to mean that a full run is due.
func ReadStamp(path string) Stamp {
	today := time.Now().Format(time.DateOnly) + "\n"
	content, _ := file.ReadText(path, 64)
	return Stamp{Due: string(content) != today, path: path, today: today}
}

// Update takes the error that the run ended with, and notes a full run that passed.
func (s Stamp) Update(outcome error) error {
	// A witness or an authority that is down takes nothing from a full check.
	passed := outcome == nil || exit.HasCode(outcome, exit.Short)
	if !s.Due || !passed {
		return nil
	}
	return file.Write(s.path, []byte(s.today), 0o600)
}
