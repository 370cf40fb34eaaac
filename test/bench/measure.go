package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// A sample is what a piece of work cost.
type sample struct {
	wall time.Duration
	peak int64 // bytes
}

// repeat returns the median time and the highest peak of several runs: at least
// five and a second's worth, but no more once they have taken ten seconds.
func repeat(run func() (sample, error)) (sample, error) {
	var walls []time.Duration
	var peak int64
	for started := time.Now(); ; {
		s, err := run()
		if err != nil {
			return sample{}, err
		}
		walls, peak = append(walls, s.wall), max(peak, s.peak)
		if spent := time.Since(started); spent > 10*time.Second || spent > time.Second && len(walls) >= 5 {
			return sample{median(walls), peak}, nil
		}
	}
}

// median takes the lower of two, since the first run may have read from the disk.
func median(values []time.Duration) time.Duration {
	slices.Sort(values)
	return values[(len(values)-1)/2]
}

// A job is a process to time, and how to tell that it did its work.
type job struct {
	command []string
	code    int
	says    []string // each is in the start of its output or errors
	lines   int      // of its output, if not 0
}

func (b *bench) measure(j job) (sample, error) {
	return repeat(b.timer(j))
}

func (b *bench) timer(j job) func() (sample, error) {
	return func() (sample, error) { return b.time(j) }
}

// inTurn alternates between pieces of work. A shared machine's speed drifts by
// more than the tenth that a tight ratio allows, and so all drift together.
func inTurn(runs ...func() (sample, error)) ([]sample, error) {
	const rounds = 9
	samples, walls := make([]sample, len(runs)), make([][]time.Duration, len(runs))
	for range rounds {
		for i, run := range runs {
			s, err := run()
			if err != nil {
				return nil, err
			}
			walls[i] = append(walls[i], s.wall)
			samples[i] = sample{median(walls[i]), max(samples[i].peak, s.peak)}
		}
	}
	return samples, nil
}

// time runs a job once. Its output goes to files, so that no reader competes
// with it for a core.
func (b *bench) time(j job) (s sample, err error) {
	var outputs [2]*os.File
	for i, name := range []string{"stdout", "stderr"} {
		if outputs[i], err = os.Create(filepath.Join(b.scratch, name)); err != nil {
			return s, err
		}
		// Removed at once, they never reach the disk.
		defer os.Remove(outputs[i].Name())
		defer outputs[i].Close()
	}
	report := filepath.Join(b.scratch, "report")
	cmd := exec.Command(b.stopwatch, append([]string{report}, j.command...)...)
	cmd.Stdout, cmd.Stderr, cmd.Env = outputs[0], outputs[1], cleanEnvironment()
	if err := cmd.Run(); err != nil {
		return s, fmt.Errorf("%s: %w\n%s", j.command[0], err, head(outputs[1]))
	}
	text, err := os.ReadFile(report)
	if err != nil {
		return s, err
	}
	var code int
	if _, err := fmt.Sscan(string(text), &code, &s.wall, &s.peak); err != nil {
		return s, err
	}
	if err := j.check(code, outputs[0], outputs[1]); err != nil {
		return s, fmt.Errorf("%s %w\n%.2000s%.2000s", strings.Join(j.command, " "), err, head(outputs[0]), head(outputs[1]))
	}
	return s, nil
}

// cleanEnvironment keeps the user's own home and store out of the measurements.
func cleanEnvironment() []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "SPOOR_") })
}

func (j job) check(code int, stdout, stderr *os.File) error {
	if code != j.code {
		return fmt.Errorf("exited %d, not %d", code, j.code)
	}
	said := head(stdout) + head(stderr)
	for _, want := range j.says {
		if !strings.Contains(said, want) {
			return fmt.Errorf("did not say %q", want)
		}
	}
	if j.lines == 0 {
		return nil
	}
	var lines lineCounter
	if _, err := io.Copy(&lines, io.NewSectionReader(stdout, 0, 1<<62)); err != nil {
		return err
	}
	if int(lines) != j.lines {
		return fmt.Errorf("printed %d lines, not %d", lines, j.lines)
	}
	return nil
}

func head(f *os.File) string {
	b := make([]byte, 64<<10)
	n, _ := f.ReadAt(b, 0) // what cannot be read fails the check
	return string(b[:n])
}

type lineCounter int

func (c *lineCounter) Write(b []byte) (int, error) {
	*c += lineCounter(bytes.Count(b, []byte("\n")))
	return len(b), nil
}

// runQuietly shows a command's output only if it fails.
func runQuietly(cmd *exec.Cmd) error {
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", strings.Join(cmd.Args, " "), err, output)
	}
	return nil
}

// writeFile creates a file with what fill writes.
func writeFile(path string, fill func(*bufio.Writer) error) error {
	f, err := os.Create(path)
	if err != nil {
		return err
	}
	defer f.Close()
	w := bufio.NewWriterSize(f, 1<<20)
	if err := fill(w); err != nil {
		return err
	}
	return w.Flush()
}
