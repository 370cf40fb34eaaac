package synth

import (
	"fmt"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/internal/event"
)

// An action is an entry of the story's catalog.
type action struct {
	name, credential, method string
	sshCommand               string
	perCall                  bool
	weight                   int // of 100 calls
	latency                  time.Duration
	status                   int
	// fill completes a request, and returns what makes the service's answer.
	fill func(*story, *event.Request) (body func() string)
}

var (
	environments = []string{"staging", "staging", "production"}
	services     = []string{"worker", "gateway", "billing", "search-indexer", "mailer", "web", "scheduler"}
	repositories = []string{"storefront", "infra", "billing", "docs"}
	titles       = []string{
		"Checkout times out under load", "Retry failed webhooks", "Flaky test in the importer",
		"Upgrade the database driver", "Export drops the last row", "Größe der Vorschaubilder stimmt nicht",
	}
	motives = []string{"the health check has failed three times", "the user asked for it", "to pick up the new configuration"}
)

var httpFailures = []struct {
	status int
	body   string
	echoes bool
}{
	{404, `{"message":"not found"}`, false},
	{404, `{"message":"not found"}`, false},
	{429, `{"message":"too many requests, slow down"}`, false},
	{503, `{"message":"upstream is restarting"}`, false},
	{401, `{"message":"token [redacted] has expired"}`, true},
}

var actions = []*action{
	{
		name: "deployment_status", credential: "deploy-read", method: "GET", weight: 38, latency: 90 * time.Millisecond, status: 200,
		fill: func(s *story, r *event.Request) func() string {
			environment, service := s.fillService(r, "")
			return func() string {
				return fmt.Sprintf(`{"environment":%q,"service":%q,"state":%q,"revision":%q}`,
					environment, service, pick(s, []string{"healthy", "healthy", "healthy", "degraded", "deploying"}), s.hex(7))
			}
		},
	},
	{
		name: "get_issue", credential: "tracker-read", method: "GET", weight: 24, latency: 160 * time.Millisecond, status: 200,
		fill: func(s *story, r *event.Request) func() string {
			repository, number := pick(s, repositories), 1+s.rand.IntN(4000)
			r.Destination = fmt.Sprintf("https://tracker.example.com/api/repos/%s/issues/%d", repository, number)
			r.Args = fmt.Appendf(nil, `{"number":%d,"repository":%q}`, number, repository)
			return func() string { return s.issue(number) }
		},
	},
	{
		name: "list_issues", credential: "tracker-read", method: "GET", weight: 8, latency: 300 * time.Millisecond, status: 200,
		fill: func(s *story, r *event.Request) func() string {
			repository := pick(s, repositories)
			r.Destination = fmt.Sprintf("https://tracker.example.com/api/repos/%s/issues?state=open", repository)
			r.Args = fmt.Appendf(nil, `{"repository":%q,"state":"open"}`, repository)
			return func() string {
				items := make([]string, s.rand.IntN(8))
				for i := range items {
					items[i] = s.issue(1 + s.rand.IntN(4000))
				}
				return `{"items":[` + strings.Join(items, ",") + `]}`
			}
		},
	},
	{
		name: "query_metric", credential: "metrics-read", method: "GET", weight: 12, latency: 220 * time.Millisecond, status: 200,
		fill: func(s *story, r *event.Request) func() string {
			metric, service := pick(s, []string{"error_rate", "latency_p99", "queue_depth"}), pick(s, services)
			r.Destination = fmt.Sprintf("https://metrics.example.net/api/query?metric=%s&service=%s", metric, service)
			r.Args = fmt.Appendf(nil, `{"metric":%q,"service":%q}`, metric, service)
			return func() string { return fmt.Sprintf(`{"metric":%q,"value":%.3f}`, metric, 40*s.rand.ExpFloat64()) }
		},
	},
	{
		name: "ssh_exec", sshCommand: "read_service_status", credential: "build-ssh", method: "ssh", weight: 10, latency: 400 * time.Millisecond,
		fill: func(s *story, r *event.Request) func() string {
			service := pick(s, services)
			r.Destination, r.Command = "ssh://agent@build.example.com:22", "systemctl status -- "+service
			r.Args = fmt.Appendf(nil, `{"host_id":"build-staging","command_id":"read_service_status","args":{"service":%q}}`, service)
			return func() string {
				return fmt.Sprintf(`{"stdout":"● %s.service\n   Active: active (running)\n Main PID: %d\n   Memory: %dM\n","stderr":""}`,
					service, s.pid(), 20+s.rand.IntN(900))
			}
		},
	},
	{
		name: "create_issue", credential: "tracker-write", method: "POST", perCall: true, weight: 4, latency: 450 * time.Millisecond, status: 201,
		fill: func(s *story, r *event.Request) func() string {
			repository := pick(s, repositories)
			r.Destination = fmt.Sprintf("https://tracker.example.com/api/repos/%s/issues", repository)
			r.Args = fmt.Appendf(nil, `{"repository":%q,"title":%q}`, repository, pick(s, titles))
			return func() string { return fmt.Sprintf(`{"number":%d,"state":"open"}`, 4000+s.rand.IntN(1000)) }
		},
	},
	{
		name: "restart_service", credential: "deploy-write", method: "POST", perCall: true, weight: 4, latency: 900 * time.Millisecond, status: 202,
		fill: func(s *story, r *event.Request) func() string {
			_, service := s.fillService(r, "/restart")
			r.ClaimedReason = pick(s, motives)
			return func() string { return fmt.Sprintf(`{"service":%q,"job":%q}`, service, s.hex(16)) }
		},
	},
}

func (s *story) fillService(r *event.Request, suffix string) (environment, service string) {
	environment, service = pick(s, environments), pick(s, services)
	r.Destination = fmt.Sprintf("https://api.example.com/v1/%s/services/%s%s", environment, service, suffix)
	r.Args = fmt.Appendf(nil, `{"environment":%q,"service":%q}`, environment, service)
	return environment, service
}

func (s *story) issue(number int) string {
	return fmt.Sprintf(`{"number":%d,"title":%q,"state":%q,"comments":%d}`,
		number, pick(s, titles), pick(s, []string{"open", "open", "closed"}), s.rand.IntN(12))
}

func (s *story) pickAction() *action {
	n := s.rand.IntN(100)
	for _, a := range actions {
		if n -= a.weight; n < 0 {
			return a
		}
	}
	return actions[0]
}

func (a *action) capability() string {
	if a.sshCommand != "" {
		return a.name + ":build-staging:" + a.sshCommand
	}
	return a.name
}

func (a *action) request(s *story) (r *event.Request, body func() string) {
	r = &event.Request{Action: a.name, Credential: a.credential, Method: a.method}
	return r, a.fill(s, r)
}
