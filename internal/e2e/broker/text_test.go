package broker_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func TestSensitiveAndHostileTextReachNoPerson(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("this stands in for notify-send")
	}
	const sensitive, hostile = "hunter2-of-the-payroll", "\x1b[2J\u202e\nforged line"
	t.Parallel()
	w := harness.New(t)
	w.Apply(strings.Replace(w.Service.Action("reset", "POST", "guarded"), `type = "string",`, `type = "string", sensitive = true,`, 1))
	announced := w.WriteFile("announced", "")
	must.OK(t, os.Chmod(w.WriteFile(filepath.Join("bin", "notify-send"), "#!/bin/sh\nprintf '%s\\n' \"$*\" >>"+announced+"\n"), 0o700))
	broker := w.Serve(noWait)

	raw := w.RawUnder(w.Install("internal/testkit/harness/puppet", "agent"+hostile))
	raw.Send(wire.Hello{Versions: []int{wire.Version}, Role: wire.RoleAgent, Claimed: event.Claims{Name: hostile, Reason: hostile}})
	must.OK(t, raw.Read(&raw.Welcome))
	call := func(tool string, args harness.Args) wire.Response {
		request := raw.Request(tool, args)
		request.Reason = hostile
		raw.Send(request)
		return raw.Response()
	}
	args := harness.Args{"service": sensitive}
	expect(t, call("reset", args), event.StateDenied, wire.ReasonLocked)
	w.Unlock()
	expect(t, call("resett", args), event.StateDenied, wire.ReasonUnknownAction)
	expect(t, call("reset", harness.Args{"servise": sensitive}), event.StateDenied, wire.ReasonInvalidArguments)
	expect(t, call("reset", harness.Args{"service": sensitive + "!"}), event.StateDenied, wire.ReasonInvalidArguments)

	var shown []string
	for range 2 { // the session's card, and then the call's
		queued(t, call("reset", args))
		for _, command := range []string{"pending", "pending --json", "sessions", "sessions --json"} {
			shown = append(shown, w.Must(strings.Fields(command)...).Stdout)
		}
		w.Approve()
	}
	// The service repeats the argument, which only the agent may hear.
	contains(t, string(expect(t, call("reset", args), event.StateCompleted, "").Result.Body), sensitive)
	w.Eventually("a notification", func() bool { return strings.Contains(read(t, announced), "asks for reset") })

	journal, err := json.Marshal(w.Events())
	if must.OK(t, err); strings.Contains(string(journal), "hunter2") {
		t.Errorf("the sensitive argument is in the journal:\n%s", journal)
	}
	for _, text := range append(shown, read(t, announced), broker.Log()) {
		for _, part := range []string{"hunter2", "\x1b", "\u202e", "\nforged"} {
			if strings.Contains(text, part) {
				t.Errorf("%q is in %q", part, text)
			}
		}
	}
}
