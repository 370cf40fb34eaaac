package actions

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

func peakMiB(t *testing.T, pid int) (kiB int) {
	_, status, _ := strings.Cut(string(must.Get(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "VmHWM:")
	_, err := fmt.Sscan(status, &kiB)
	must.OK(t, err)
	return kiB >> 10
}

func TestLargeAnswersShareOneBudget(t *testing.T) {
	const limitMiB = 256
	calls, size := 64, 4_000_000
	if testbin.Race() { // it multiplies both time and memory
		calls, size = 16, 400_000
	}
	fill := func(unit string) string { return strings.Repeat(unit, size/len(unit)) }
	var keys strings.Builder
	for i := 0; keys.Len() < size; i++ {
		fmt.Fprintf(&keys, `"%x":{},`, i)
	}
	// The action returns service and state. Each answer ends with the secret.
	for name, c := range map[string]struct {
		start, end string
		truncated  bool
		setting    string
	}{
		"dropped":            {`"internal":[` + fill(`{"a":1},`) + `"`, `"]`, false, ""},
		"a kept list":        {`"state":[` + fill(`{"a":1},`) + `"`, `"]`, true, ""},
		"the largest result": {`"state":[` + fill(`{"a":1},`) + `"`, `"]`, true, "max_result_bytes = 262144"},
		"a kept text":        {`"state":"` + fill(`a line of a log, or of any other long text\n`), `"`, true, ""},
		"a kept table":       {`"state":{` + keys.String() + `"last":"`, `"}`, true, ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := harness.New(t)
			w.Apply(strings.ReplaceAll(w.Service.Catalog(), "private_network = true", "private_network = true\ntimeout = \"10m\"\n"+c.setting))
			broker := w.Serve()
			w.Unlock()
			agent := w.ApprovedAgent()
			answer := "{" + c.start + harness.Token + c.end + `,"service":"worker"}`
			var arrived sync.WaitGroup
			arrived.Add(calls)
			w.Service.Handle(func(w http.ResponseWriter, _ *http.Request) {
				arrived.Done()
				arrived.Wait()
				_, _ = io.WriteString(w, answer) // the call fails if this does
			})
			var results []func() wire.Response
			for range calls {
				results = append(results, agent.Begin("status", harness.Args{"service": "worker"}))
			}
			for _, result := range results {
				got := result()
				if got.Reason != "" || got.Result.Truncated != c.truncated || !strings.Contains(string(got.Result.Body), `"service":"worker"`) ||
					c.truncated && len(got.Result.Body) < 30_000 {
					t.Fatalf("got %s, %s, %.200s", got.Reason, got.Message, got.Result.Body)
				}
			}
			peak := peakMiB(t, broker.PID)
			t.Logf("the broker's peak is %d MiB", peak)
			if peak >= limitMiB && !testbin.Race() {
				t.Errorf("the limit is %d MiB", limitMiB)
			}
			if echoes := w.Events().Of(event.Outcome).Where(func(e harness.Event) bool { return e.Result.SecretEchoed }); len(echoes) != calls {
				t.Errorf("%d echoes were noticed", len(echoes))
			}
		})
	}
}
