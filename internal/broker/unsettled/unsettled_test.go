package unsettled

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// Whatever the order of writes, outcomes and crashes, a request is in doubt
// just if some write of it is indeterminate and no repeat has answered that.
func TestUnsettledFollowsItsModel(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		h := home.Home(dir)
		defer os.Remove(h.Path(unsettledFile))
		reopen := func() *List {
			u, err := Open(h)
			if err != nil {
				t.Fatal(err)
			}
			return u
		}
		u := reopen()
		defer func() { u.Close() }()
		inDoubt := map[Tag]bool{}
		for i := range rapid.IntRange(1, 6).Draw(t, "writes") {
			request := Tag{rapid.ByteRange(0, 1).Draw(t, "request")}
			m, err := u.Mark(request, fmt.Sprint("op_", i), u.Doubt(request))
			if err != nil {
				t.Fatal(err)
			}
			state := rapid.SampledFrom([]event.State{
				event.StateCompleted, event.StateFailed, event.StateDenied, event.StateIndeterminate, event.StateExecuting,
			}).Draw(t, "state")
			if state != event.StateExecuting {
				m.Settle(state)
			}
			if state == event.StateExecuting || rapid.Bool().Draw(t, "crash") {
				u.Close()
				u = reopen()
			}
			if state != event.StateFailed && state != event.StateDenied {
				inDoubt[request] = state != event.StateCompleted
			}
			for request, want := range inDoubt {
				if got := u.Doubt(request); (got != "") != want {
					t.Fatalf("the doubt about request %d is %q, want one: %v", request[0], got, want)
				}
			}
		}
	})
}

func TestWriteThatWasNoRepeatSettlesNoDoubt(t *testing.T) {
	u, err := Open(home.Home(t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	defer u.Close()
	lost, _ := u.Mark(Tag{1}, "op_lost", "")
	lost.Settle(event.StateIndeterminate)
	concurrent, _ := u.Mark(Tag{1}, "op_concurrent", "")
	concurrent.Settle(event.StateCompleted)
	if got := u.Doubt(Tag{1}); got != "op_lost" {
		t.Errorf("the doubt is %q", got)
	}
}

func header(version int) string {
	text := fmt.Sprintf(unsettledHeader, version)
	return text + strings.Repeat("\x00", slotBytes-len(text))
}

func TestUnsettledRefusesWhatItCannotRead(t *testing.T) {
	for content, want := range map[string]string{header(2): "version 2", "": "damaged", header(1)[1:] + "x": "damaged"} {
		if _, err := parse([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func FuzzParseUnsettled(f *testing.F) {
	f.Add([]byte(header(1) + strings.Repeat("\x00", slotBytes) + strings.Repeat("a", slotBytes+1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		u, err := parse(data)
		if err != nil {
			return
		}
		slots := 1 + len(u.free)
		for _, marks := range u.doubts {
			slots += len(marks)
		}
		if slots != len(data)/slotBytes {
			t.Errorf("%d slots are accounted for in %d bytes", slots, len(data))
		}
	})
}
