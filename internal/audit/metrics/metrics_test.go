package metrics

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var now = time.Unix(1_800_000_000, 0)

func samples(file string) string {
	var lines string
	for line := range strings.Lines(file) {
		if !strings.HasPrefix(line, "#") {
			lines += line
		}
	}
	return lines
}

func TestEncode(t *testing.T) {
	file := Run{
		Command: "export", Origin: "o", Started: now.Add(-1500 * time.Millisecond), Records: 20_000_000,
		Coverage: &Coverage{Size: 19_999_990, Lag: 90 * time.Second},
		Stores:   []Peer{{`C:\a "b"` + "\n\xff", true}, {"s", false}, {"s", false}},
	}.encode("", now)
	want := `spoor_export_success{origin="o"} 1
spoor_export_exit_code{origin="o"} 0
spoor_export_last_run_timestamp_seconds{origin="o"} 1800000000
spoor_export_last_success_timestamp_seconds{origin="o"} 1800000000
spoor_export_duration_seconds{origin="o"} 1.5
spoor_export_records{origin="o"} 20000000
spoor_export_findings{origin="o"} 0
spoor_export_checkpoint_size{origin="o"} 19999990
spoor_export_lag_records{origin="o"} 10
spoor_export_lag_seconds{origin="o"} 90
spoor_export_store_up{origin="o",store="C:\\a \"b\"\n` + "\ufffd" + `"} 1
spoor_export_store_up{origin="o",store="s"} 0
`
	if samples(file) != want || strings.Count(file, "# TYPE spoor_export_store_up gauge\n") != 1 {
		t.Errorf("got\n%s", file)
	}
}

func TestAFailureKeepsTheLastSuccess(t *testing.T) {
	file := Run{Command: "verify", Origin: `a}"b`}.encode("", now)
	for range 2 {
		file = Run{Command: "verify", ExitCode: 3}.encode(file, now.Add(time.Hour))
	}
	for _, want := range []string{`_success{origin=""} 0`, `_exit_code{origin=""} 3`, `_last_success_timestamp_seconds{origin=""} 1800000000`} {
		if !strings.Contains(file, "spoor_verify"+want+"\n") {
			t.Errorf("no %s in\n%s", want, file)
		}
	}
}

func TestARollbackIsNoNegativeLag(t *testing.T) {
	file := Run{Command: "verify", Records: 5, Coverage: &Coverage{Size: 9, Lag: -time.Hour}}.encode("", now)
	if !strings.Contains(file, `lag_records{origin=""} 0`) || !strings.Contains(file, `lag_seconds{origin=""} 0`) {
		t.Errorf("got\n%s", file)
	}
}

func TestWrite(t *testing.T) {
	path := filepath.Join(t.TempDir(), "spoor.prom")
	if err := Write(path, Run{Command: "export"}); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(path); err != nil || info.Mode().Perm()&0o044 != 0o044 {
		t.Errorf("the collector cannot read it: %v, %v", info, err)
	}
	if err := Write(filepath.Join(path, "below"), Run{}); err == nil || !strings.Contains(err.Error(), "metrics file") {
		t.Errorf("got %v", err)
	}
}

func FuzzPreviousFile(f *testing.F) {
	f.Add(Run{Command: "export"}.encode("", now))
	f.Fuzz(func(t *testing.T, previous string) {
		if file := (Run{Command: "export", ExitCode: 1}).encode(previous, now); strings.Count(samples(file), "\n") != 7 || strings.Contains(file, "NaN") {
			t.Errorf("got\n%s", file)
		}
	})
}
