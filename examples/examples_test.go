package examples

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/action"
	"github.com/spoor-audit/spoor/internal/broker/action/httpaction"
	"github.com/spoor-audit/spoor/internal/broker/action/sshaction"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

// calls has, for each action of each example, arguments and the request that they make.
var calls = map[string][2]string{
	"github_list_issues":   {`{"repo":"api","labels":"bug,ui"}`, "GET https://api.github.com/repos/example-org/api/issues?labels=bug%2Cui&page=1&per_page=30&state=open"},
	"github_get_issue":     {`{"repo":"api","number":7}`, "GET https://api.github.com/repos/example-org/api/issues/7"},
	"github_list_comments": {`{"repo":"api","number":7}`, "GET https://api.github.com/repos/example-org/api/issues/7/comments?page=1&per_page=30"},
	"github_list_pulls":    {`{"repo":"website","state":"all"}`, "GET https://api.github.com/repos/example-org/website/pulls?page=1&per_page=30&state=all"},
	"github_pull_diff":     {`{"repo":"api","number":7}`, "GET https://api.github.com/repos/example-org/api/pulls/7"},
	"github_create_issue":  {`{"repo":"api","title":"T","body":"B"}`, `POST https://api.github.com/repos/example-org/api/issues {"body":"B","title":"T"}`},
	"github_comment":       {`{"repo":"api","number":7,"body":"B"}`, `POST https://api.github.com/repos/example-org/api/issues/7/comments {"body":"B"}`},
	"github_create_pull": {
		`{"repo":"api","branch":"fix/x","title":"T","body":"B"}`,
		`POST https://api.github.com/repos/example-org/api/pulls {"base":"main","body":"B","draft":true,"head":"fix/x","title":"T"}`,
	},
	"deployment_status": {`{"environment":"staging","service":"worker"}`, "GET https://api.example.com/v1/staging/services/worker"},
	"deploy_staging": {
		`{"service":"worker","revision":"` + commit + `"}`,
		`POST https://api.example.com/v1/staging/services/worker/deployments {"revision":"` + commit + `"}`,
	},
	"deploy_production": {
		`{"service":"worker","revision":"` + commit + `"}`,
		`POST https://api.example.com/v1/production/services/worker/deployments {"revision":"` + commit + `","strategy":{"kind":"canary","percent":10}}`,
	},
	"metrics_query":        {`{"query":"up == 0"}`, "POST https://prometheus.example.com:9090/api/v1/query query=up%20%3D%3D%200&timeout=10s"},
	"metrics_label_values": {`{"label":"job"}`, "GET https://prometheus.example.com:9090/api/v1/label/job/values"},

	"ssh_exec:build-staging:read_service_status": {`{"service":"worker"}`, "ssh systemctl status --no-pager -- worker"},
	"ssh_exec:build-staging:read_service_log":    {`{"service":"worker"}`, "ssh journalctl --no-pager --unit=worker --lines=100"},
	"ssh_exec:build-staging:read_disk_usage":     {`{}`, "ssh df -h"},
}

func TestEachExampleMakesItsRequests(t *testing.T) {
	files, err := filepath.Glob("*.toml")
	if err != nil {
		t.Fatal(err)
	}
	tested := 0
	for _, file := range files {
		source, c, err := action.Load(file)
		if err != nil {
			t.Fatalf("%s: %v", file, err)
		}
		for _, warning := range c.Warnings {
			if !strings.HasSuffix(warning.Key, ".host_key") {
				t.Errorf("%s: %v", file, warning)
			}
		}
		for _, entry := range c.Entries() {
			tool, args := entry.Name, calls[entry.Name][0]
			if ids := strings.Split(tool, ":"); len(ids) == 3 {
				tool, args = ids[0], `{"host_id":"`+ids[1]+`","command_id":"`+ids[2]+`","args":`+args+`}`
			}
			call, err := c.Bind(tool, []byte(args))
			web, _ := call.Request.(httpaction.Request)
			shell, _ := call.Request.(sshaction.Request)
			if got := strings.TrimSpace(entry.Method + " " + web.URL + shell.Command + " " + string(web.Body)); err != nil || got != calls[entry.Name][1] {
				t.Errorf("%s: got %s, %v", entry.Name, got, err)
			}
			if !strings.Contains(source.Text, "sp credential add "+entry.Credential+" ") {
				t.Errorf("%s does not say how to add %s", file, entry.Credential)
			}
			tested++
		}
	}
	if tested != len(calls) {
		t.Errorf("the examples have %d actions, want %d", tested, len(calls))
	}
}
