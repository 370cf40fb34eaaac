// Package metrics writes the file behind --metrics-file, in the text format
// that the Prometheus node exporter's textfile collector reads.
package metrics

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/host/file"
)

const (
	lastSuccess  = "last_success_timestamp_seconds"
	maxFileBytes = 1 << 20
)

// A Run is what one command found. Fill in what is known, and write it even
// when the command fails: that is when someone must be paged.
type Run struct {
	Command  string // "export" or "verify"; every metric is named spoor_COMMAND_…
	Origin   string // empty if the log could not be identified
	Started  time.Time
	ExitCode int

	Records  uint64 // in the journal
	Findings int
	// Coverage is nil if no store was consulted.
	Coverage *Coverage
	// Stores and Witnesses say which of them answered. A name holds no secret.
	Stores, Witnesses []Peer
}

// Coverage says how far the stored checkpoints reach.
type Coverage struct {
	Size uint64        // records that a checkpoint covers
	Lag  time.Duration // age of the oldest record that none covers, or 0
}

// A Peer is a store or a witness.
type Peer struct {
	Name string
	OK   bool
}

// Write replaces the file at path, atomically, so that the collector never sees
// half of it. It does nothing if path is empty.
func Write(path string, run Run) error {
	if path == "" {
		return nil
	}
	// Without an earlier file, there is no earlier success to carry over.
	previous, _ := file.Read(path, maxFileBytes)
	// The collector runs as another user.
	if err := file.Write(path, []byte(run.encode(string(previous), time.Now())), 0o644); err != nil {
		return fmt.Errorf("writing the metrics file: %w", err)
	}
	return nil
}

func (r Run) encode(previous string, now time.Time) string {
	e := encoder{prefix: "spoor_" + r.Command + "_", labels: label("origin", r.Origin)}
	succeeded := e.find(previous, lastSuccess)
	if r.ExitCode == 0 {
		succeeded = float64(now.Unix())
	}
	e.gauge("success", "1 if the last run exited 0.", truth(r.ExitCode == 0))
	e.gauge("exit_code", "Exit code of the last run: 1 is evidence, 3 no verdict, 4 short of a demand.", float64(r.ExitCode))
	e.gauge("last_run_timestamp_seconds", "When the last run ended.", float64(now.Unix()))
	e.gauge(lastSuccess, "When a run last exited 0, or 0 if none has.", succeeded)
	e.gauge("duration_seconds", "How long the last run took.", now.Sub(r.Started).Round(time.Millisecond).Seconds())
	e.gauge("records", "Records in the journal.", float64(r.Records))
	e.gauge("findings", "Findings of damage, rollback or a fork.", float64(r.Findings))
	if c := r.Coverage; c != nil {
		e.gauge("checkpoint_size", "Records that a stored checkpoint covers.", float64(c.Size))
		e.gauge("lag_records", "Records that no stored checkpoint covers.", float64(r.Records-min(c.Size, r.Records)))
		e.gauge("lag_seconds", "Age of the oldest record that no stored checkpoint covers.", max(c.Lag, 0).Round(time.Second).Seconds())
	}
	e.peers("store", r.Stores)
	e.peers("witness", r.Witnesses)
	return e.String()
}

type encoder struct {
	strings.Builder
	prefix, labels string
}

func (e *encoder) header(name, help string) {
	fmt.Fprintf(e, "# HELP %s %s\n# TYPE %[1]s gauge\n", e.prefix+name, help)
}

func (e *encoder) sample(name, labels string, value float64) {
	fmt.Fprintf(e, "%s{%s} %s\n", e.prefix+name, labels, strconv.FormatFloat(value, 'f', -1, 64))
}

func (e *encoder) gauge(name, help string, value float64) {
	e.header(name, help)
	e.sample(name, e.labels, value)
}

func (e *encoder) peers(kind string, peers []Peer) {
	seen := map[string]bool{} // a repeated series makes the collector drop the file
	for _, peer := range peers {
		if len(seen) == 0 {
			e.header(kind+"_up", "1 if the "+kind+" did its part in the last run.")
		}
		if labels := e.labels + "," + label(kind, peer.Name); !seen[labels] {
			seen[labels] = true
			e.sample(kind+"_up", labels, truth(peer.OK))
		}
	}
}

// find returns a gauge's value in an earlier file, under whatever origin: a
// run that cannot read the journal does not know it.
func (e *encoder) find(file, name string) float64 {
	for line := range strings.Lines(file) {
		if strings.HasPrefix(line, e.prefix+name+"{") {
			value, _ := strconv.ParseUint(strings.TrimSpace(line[strings.LastIndexByte(line, '}')+1:]), 10, 53)
			return float64(value)
		}
	}
	return 0
}

func label(name, value string) string {
	escaped := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(strings.ToValidUTF8(value, "\ufffd"))
	return name + `="` + escaped + `"`
}

func truth(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
