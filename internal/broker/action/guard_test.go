package action

import (
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
	"github.com/spoor-audit/spoor/internal/broker/action/sshaction"
	"github.com/spoor-audit/spoor/internal/event"
)

func TestGuardStopsACommandAfterTheLogin(t *testing.T) {
	host := serveSSH(t)
	set := host.set(t, host.key, host.client)
	plan, err := set.Prepare(sshaction.ToolExec, []byte(say("hello")))
	if err != nil {
		t.Fatal(err)
	}
	outcome := set.Run(endpoint.WithGuard(t.Context(), func() bool { return false }), plan)
	if outcome.Result.State != event.StateFailed {
		t.Errorf("the outcome is %+v", outcome.Result)
	}
	host.expectAsked(t, "connection", "login", "session")
}
