package metrics

import (
	"fmt"
	"time"

	"github.com/spoor-audit/spoor/internal/audit/monitor"
	"github.com/spoor-audit/spoor/internal/host/file"
)

// WriteFleet is [Write] for a pass of the monitor.
func WriteFleet(path string, p *monitor.Pass) error {
	if path == "" {
		return nil
	}
	if err := file.Write(path, []byte(encodeFleet(p, time.Now())), 0o644); err != nil {
		return fmt.Errorf("writing the metrics file: %w", err)
	}
	return nil
}

func encodeFleet(p *monitor.Pass, now time.Time) string {
	e := encoder{prefix: "spoor_monitor_"}
	e.gauge("exit_code", "Exit code of the last pass: 1 is evidence, 3 no verdict, 4 short of a demand.", float64(p.ExitCode()))
	e.gauge("last_run_timestamp_seconds", "When the last pass ended.", float64(now.Unix()))
	e.gauge("duration_seconds", "How long the last pass took.", now.Sub(p.Started).Round(time.Millisecond).Seconds())
	e.gauge("logs", "Logs in the last pass.", float64(len(p.Rows)))
	e.header("store_up", "1 if the store answered and has logs.")
	for _, store := range p.Stores {
		e.sample("store_up", label("store", store.Name), truth(store.OK))
	}

	labels := func(r monitor.Row) string { return label("origin", r.Name()) + "," + label("store", r.Store) }
	e.header("log_state", "1 for the state that the log is in.")
	for _, r := range p.Rows {
		e.sample("log_state", labels(r)+","+label("state", string(r.State)), 1)
	}
	each := func(name, help string, value func(monitor.Row) float64) {
		e.header(name, help)
		for _, r := range p.Rows {
			e.sample(name, labels(r), value(r))
		}
	}
	each("log_exit_code", "What a pass over this log alone would exit with.", func(r monitor.Row) float64 { return float64(r.ExitCode()) })
	each("log_findings", "Findings that are not acknowledged.", func(r monitor.Row) float64 { return float64(len(r.Findings)) })
	each("log_size", "Records that the newest checkpoint covers.", func(r monitor.Row) float64 { return float64(r.Size) })
	each("log_mirrored_through", "Records that the mirror was verified through.", func(r monitor.Row) float64 { return float64(r.MirroredThrough) })
	each("log_last_export_timestamp_seconds", "The latest export that left a trace, or 0.", func(r monitor.Row) float64 {
		if r.LastRun == nil {
			return 0
		}
		return float64(r.LastRun.Unix())
	})
	each("log_last_full_timestamp_seconds", "When a pass last checked all of the log, or 0.", func(r monitor.Row) float64 { return float64(max(0, r.LastFull.Unix())) })
	return e.String()
}
