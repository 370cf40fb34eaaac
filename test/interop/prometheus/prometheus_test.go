// Package prometheus_test gives promtool the metrics files and the manual's alert rules.
package prometheus_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/test/rig"
)

func TestPromtoolTakesMetricsAndRules(t *testing.T) {
	promtool, audit := must.Get(rig.Unpacked("prometheus", "usr/bin/promtool")), testbin.Build(t, "cmd/sp-audit")
	t.Chdir(t.TempDir())
	read := func(path string) string { return string(must.Get(os.ReadFile(path))) }
	for _, page := range []string{"monitor", "schedule"} {
		rules := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(filepath.Join(testbin.Root(), "docs", page+".md")))
		must.OK(t, os.WriteFile(page+".yml", []byte(rules[1]), 0o600))
		testbin.Expect(t, 0, promtool, "check", "rules", page+".yml")
	}

	const store = `st"ore\`
	must.Get(synth.Write("home", synth.Options{Records: 20}))
	must.OK(t, os.CopyFS("old", os.DirFS("home")))
	must.Get(synth.Write("home", synth.Options{Records: 20}))
	testbin.Expect(t, 0, audit, "export", "home", "--store", store, "--mirror", "--metrics-file", "export.prom")
	testbin.Expect(t, 1, audit, "export", "old", "--store", store)
	testbin.Expect(t, 1, audit, "monitor", "--store", store, "--trust", "home", "--metrics-file", "monitor.prom")
	for _, file := range []string{"export.prom", "monitor.prom"} {
		check := exec.Command(promtool, "check", "metrics")
		check.Stdin = strings.NewReader(read(file))
		if out := testbin.Run(t, check); out.Code != 0 {
			t.Errorf("%s: %+v", file, out)
		}
	}

	// The rules are evaluated on what the monitor wrote.
	test := "rule_files: [monitor.yml]\ntests:\n- interval: 1m\n  input_series:\n"
	for line := range strings.Lines(read("monitor.prom")) {
		if space := strings.LastIndexByte(line, ' '); line[0] != '#' {
			test += fmt.Sprintf("  - series: '%s'\n    values: '%s+0x60'\n", line[:space], strings.TrimSpace(line[space:]))
		}
	}
	test += `  promql_expr_test:
  - expr: count by (alertname, state) (ALERTS{alertstate="firing"})
    eval_time: 45m
    exp_samples:
    - labels: '{alertname="SpoorLogHasEvidence", state="alarm"}'
      value: 1
`
	must.OK(t, os.WriteFile("test.yml", []byte(test), 0o600))
	testbin.Expect(t, 0, promtool, "test", "rules", "test.yml")
}
