package main

import (
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"time"
)

// A row is one result.
type row struct {
	what     string
	measured string
	value    float64
	format   string // of value and of the target
	// At most one of these is set.
	atLeast, atMost float64
}

const (
	times     = "%.2f×"
	percent   = "%.0f%%"
	mebibytes = "%.0f MiB"
)

func (r row) target() (target, verdict string) {
	var met bool
	switch {
	case r.atLeast != 0:
		target, met = "≥ "+fmt.Sprintf(r.format, r.atLeast), r.value >= r.atLeast
	case r.atMost != 0:
		target, met = "≤ "+fmt.Sprintf(r.format, r.atMost), r.value <= r.atMost
	default:
		return "none", ""
	}
	if met {
		return target, "met"
	}
	return target, "**missed**"
}

// faster is the row for how many times as fast Spoor is as a peer.
func faster(what string, ours, theirs sample, target float64) row {
	return row{what: what, measured: against(ours.wall, theirs.wall), value: ratio(theirs.wall, ours.wall), format: times, atLeast: target}
}

// longer is the row for how many times as long one job takes as another.
func longer(what string, job, base sample, target float64) row {
	return row{what: what, measured: against(job.wall, base.wall), value: ratio(job.wall, base.wall), format: times, atMost: target}
}

func memory(what string, s sample, targetMiB float64) row {
	return row{what: what, measured: "peak resident set", value: float64(s.peak) / (1 << 20), format: mebibytes, atMost: targetMiB}
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func against(a, b time.Duration) string { return duration(a) + " against " + duration(b) }

func duration(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%.2f s", d.Seconds())
	}
	return fmt.Sprintf("%.3g ms", 1000*d.Seconds())
}

// count writes a number with commas.
func count(n int) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

func printTable(w io.Writer, records int, rows []row) {
	fmt.Fprintf(w, "%s `busy` records, unless a row says otherwise. Times are medians, with the files in the page cache.\n", count(records))
	fmt.Fprintf(w, "Hardware: %s.\n\n", hardware())
	fmt.Fprint(w, "| What | Measured | Result | Target | Verdict |\n|---|---|---|---|---|\n")
	for _, r := range rows {
		target, verdict := r.target()
		fmt.Fprintf(w, "| %s | %s | %s | %s | %s |\n", r.what, r.measured, fmt.Sprintf(r.format, r.value), target, verdict)
	}
}

func hardware() string {
	description := fmt.Sprintf("%d cores, %s/%s, %s", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	info, err := os.ReadFile("/proc/cpuinfo")
	if err != nil {
		return description
	}
	sha := "without"
	if regexp.MustCompile(`\b(sha_ni|sha2)\b`).Match(info) {
		sha = "with"
	}
	model := "a processor"
	if m := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); m != nil {
		model = string(m[1])
	}
	return fmt.Sprintf("%s %s SHA instructions, %s", model, sha, description)
}
