package broker_test

import (
	"context"
	"regexp"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/wire"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// inHome runs a script of the user's in the home. $A and $S are the two segments.
func inHome(t *testing.T, w *harness.World, script string) {
	t.Helper()
	const names = `set -e; cd "$SPOOR_HOME"; A=journal/actions/00000000000000000001.seg; S=journal/sessions/00000000000000000001.seg; `
	fails(t, testbin.Run(t, w.Command("/bin/sh", "-c", names+script)), 0)
}

// quiet returns an approved agent once the head covers every record, so that
// the broker writes nothing by itself while a script works.
func quiet(t *testing.T, w *harness.World) *harness.Agent {
	t.Helper()
	agent := w.ApprovedAgent()
	expect(t, agent.Call("restart", worker), event.StateCompleted, "")
	w.Eventually("the head to move", func() bool { return !strings.Contains(w.Must("audit", "verify").Stdout, "past the head") })
	return agent
}

// stopped waits for the broker to stop by itself, and returns where it saved its records.
func stopped(t *testing.T, broker *harness.Process, cause string) string {
	t.Helper()
	equal(t, "exit code", broker.Wait(), 1)
	contains(t, broker.Log(), "nothing may run without a record", cause, "hint: find out what did that")
	saved := regexp.MustCompile(`saved in ([^\s:]+)`).FindStringSubmatch(broker.Log())
	if saved == nil {
		t.Fatal("nothing was saved")
	}
	return saved[1]
}

// neverRuns makes a call that a broker which has stopped already may not answer.
func neverRuns(t *testing.T, w *harness.World, agent *harness.Agent) {
	t.Helper()
	sent := w.Service.Requests()
	if response, _ := agent.Try(context.Background(), "restart", worker); response.State == event.StateCompleted || w.Service.Requests() != sent {
		t.Fatalf("the agent heard %+v, and %d requests were sent", response, w.Service.Requests()-sent)
	}
}

func TestNothingRunsOnceTheJournalIsDisplaced(t *testing.T) {
	const flip = `printf '?' | dd bs=1 conv=notrunc 2>/dev/null of=`
	for name, c := range map[string]struct {
		script, cause string
		// lost is true if the change destroys records, or the key to go on with.
		lost bool
	}{
		"actions deleted":       {`rm $A`, "01.seg was deleted or moved", false},
		"sessions deleted":      {`rm $S`, "01.seg was deleted or moved", false},
		"actions replaced":      {`cp -p $A copy; mv copy $A`, "01.seg was replaced", false},
		"sessions renamed":      {`mv $S $S.old`, "01.seg was deleted or moved", false},
		"a link for a segment":  {`ln $A aside; ln -s "$PWD/aside" link; mv link $A`, "01.seg was replaced", false},
		"actions appended to":   {`echo more >> $A`, "01.seg was changed", false},
		"actions truncated":     {`: > $A`, "had lost records already", true},
		"sessions overwritten":  {`touch -r $S time; ` + flip + `$S; touch -r time $S`, "had lost records already", true},
		"head deleted":          {`rm journal/head`, "head was deleted or moved", false},
		"head overwritten":      {flip + `journal/head`, "head was changed", false},
		"a folder deleted":      {`rm -r journal/sessions`, "was deleted or moved", false},
		"a link for a folder":   {`mv journal/actions aside; ln -s ../aside journal/actions`, "journal/actions was", false},
		"a newer segment":       {`: > journal/actions/00000000000000009000.seg`, "9000.seg was added", false},
		"the journal replaced":  {`cp -pR journal copy; mv journal old; mv copy journal`, "/home/journal/", false},
		"the journal deleted":   {`rm -r journal`, "was deleted or moved", false},
		"the lock deleted":      {`rm journal.lock`, "journal.lock was deleted or moved", false},
		"the seal key replaced": {`cp -p seal.key copy; mv copy seal.key`, "seal.key was replaced", false},
		"the seal key deleted":  {`rm seal.key`, "seal.key was deleted or moved", true},
		"the seal key emptied":  {`: > seal.key`, "seal.key was changed", true},
	} {
		t.Run(name, func(t *testing.T) {
			w, broker := unlocked(t)
			agent := quiet(t, w)
			inHome(t, w, c.script)
			neverRuns(t, w, agent)
			saved := stopped(t, broker, c.cause)
			if c.lost {
				fails(t, w.Run("serve"), 1, "sp recover --reason")
				w.MustWithSecret("recover", "--reason", name)
			} else {
				inHome(t, w, "rm -rf journal; cp -R "+saved+" journal")
				equal(t, "outcomes", len(w.Events().Of(event.Outcome)), w.Service.Requests())
			}
			w.Serve()
		})
	}
}

func TestIdleBrokerNoticesThatItsHomeIsGone(t *testing.T) {
	for name, script := range map[string]string{"deleted": `rm -r "$PWD"`, "moved": `mv "$PWD" "$PWD.old"`} {
		t.Run(name, func(t *testing.T) {
			w, broker := unlocked(t)
			quiet(t, w)
			inHome(t, w, script)
			saved := stopped(t, broker, "was deleted or moved")
			contains(t, w.Must("audit", "verify", saved).Stdout, "chain: valid")
		})
	}
}

func TestNothingIsSentOnceTheIntentIsLost(t *testing.T) {
	w, broker := unlocked(t)
	agent := quiet(t, w)
	release := w.Service.HoldHandshakes()
	call := agent.Begin("restart", worker)
	w.Eventually("a connection", func() bool { return w.Service.Connections() == 3 })
	inHome(t, w, `rm $A`)
	release()
	expect(t, call(), event.StateFailed, wire.ReasonUnavailable)
	stopped(t, broker, "was deleted or moved")
	equal(t, "requests", w.Service.Requests(), 2)
}

func TestNoOutcomeIsGivenOutOnceTheJournalIsDisplaced(t *testing.T) {
	w, broker := unlocked(t)
	agent := quiet(t, w)
	release := w.Service.Hold()
	call := agent.Begin("restart", worker)
	awaitRequests(w, 3)
	inHome(t, w, `rm $A`)
	release()
	if response := expect(t, call(), event.StateIndeterminate, wire.ReasonUnavailable); response.Result != nil {
		t.Errorf("the agent heard %+v", response.Result)
	}
	inHome(t, w, "cp -R "+stopped(t, broker, "was deleted or moved")+"/. journal")
	equal(t, "intents", len(w.Events().Of(event.Intent)), 3)
}

func TestOlderCopyIsNotCarriedOn(t *testing.T) {
	w, broker := unlocked(t)
	agent := quiet(t, w)
	inHome(t, w, `cp -pR journal copy`)
	expect(t, agent.Call("restart", worker), event.StateCompleted, "")
	inHome(t, w, `mv journal old; mv copy journal`)
	saved := stopped(t, broker, "/journal/")
	fails(t, w.Run("serve"), 1, "refusing to append", saved)
	fails(t, w.Run(addCredential(w, "late")...), 1, "refusing to append", saved)
	inHome(t, w, "cp -R "+saved+"/. journal")
	w.Serve()
	equal(t, "outcomes", len(w.Events().Of(event.Outcome)), 3)
}

func TestBackupToolsDoNotStopTheBroker(t *testing.T) {
	w, broker := unlocked(t)
	agent := quiet(t, w)
	inHome(t, w, `touch $A $S seal.key journal/actions/.DS_Store; chmod 640 $A; ln $S linked; cp journal/head copy; mv copy journal/head`)
	expect(t, agent.Call("restart", worker), event.StateCompleted, "")
	broker.Stop()
	equal(t, "outcomes", len(w.Events().Of(event.Outcome)), 3)
}

func TestNoWriteIsSentOnceUnsettledIsDisplaced(t *testing.T) {
	w, _ := unlocked(t)
	agent := w.ApprovedAgent()
	inHome(t, w, `cp -p unsettled copy; mv copy unsettled`)
	contains(t, expect(t, agent.Call("restart", worker), event.StateFailed, wire.ReasonUnavailable).Message, "deleted or replaced")
	equal(t, "requests", w.Service.Requests(), 1)
}

func TestTheJournalFolderMayBeALink(t *testing.T) {
	t.Parallel()
	w := harness.New(t)
	inHome(t, w, `mv journal ../elsewhere; ln -s ../elsewhere journal`)
	broker := w.Serve()
	w.Unlock()
	expect(t, w.ApprovedAgent().Call("status", worker), event.StateCompleted, "")
	broker.Stop()
	contains(t, w.Must("audit", "verify").Stdout, "chain: valid")
}
