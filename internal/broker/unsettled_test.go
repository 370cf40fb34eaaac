package broker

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
		reopen := func() *unsettled {
			u, err := openUnsettled(h)
			if err != nil {
				t.Fatal(err)
			}
			return u
		}
		u := reopen()
		defer func() { u.close() }()
		inDoubt := map[tag]bool{}
		for i := range rapid.IntRange(1, 6).Draw(t, "writes") {
			request := tag{rapid.ByteRange(0, 1).Draw(t, "request")}
			m, err := u.mark(request, fmt.Sprint("op_", i), u.doubt(request))
			if err != nil {
				t.Fatal(err)
			}
			state := rapid.SampledFrom([]event.State{
				event.StateCompleted, event.StateFailed, event.StateDenied, event.StateIndeterminate, event.StateExecuting,
			}).Draw(t, "state")
			if state != event.StateExecuting {
				m.settle(state)
			}
			if state == event.StateExecuting || rapid.Bool().Draw(t, "crash") {
				u.close()
				u = reopen()
			}
			if state != event.StateFailed && state != event.StateDenied {
				inDoubt[request] = state != event.StateCompleted
			}
			for request, want := range inDoubt {
				if got := u.doubt(request); (got != "") != want {
					t.Fatalf("the doubt about request %d is %q, want one: %v", request[0], got, want)
				}
			}
		}
	})
}

func TestWriteThatWasNoRepeatSettlesNoDoubt(t *testing.T) {
	u, err := openUnsettled(home.Home(t.TempDir()))
	if err != nil {
		t.Fatal(err)
	}
	defer u.close()
	lost, _ := u.mark(tag{1}, "op_lost", "")
	lost.settle(event.StateIndeterminate)
	concurrent, _ := u.mark(tag{1}, "op_concurrent", "")
	concurrent.settle(event.StateCompleted)
	if got := u.doubt(tag{1}); got != "op_lost" {
		t.Errorf("the doubt is %q", got)
	}
}

func header(version int) string {
	text := fmt.Sprintf(unsettledHeader, version)
	return text + strings.Repeat("\x00", slotBytes-len(text))
}

func TestUnsettledRefusesWhatItCannotRead(t *testing.T) {
	for content, want := range map[string]string{header(2): "version 2", "": "damaged", header(1)[1:] + "x": "damaged"} {
		if _, err := parseUnsettled([]byte(content)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
}

func FuzzParseUnsettled(f *testing.F) {
	f.Add([]byte(header(1) + strings.Repeat("\x00", slotBytes) + strings.Repeat("a", slotBytes+1)))
	f.Fuzz(func(t *testing.T, data []byte) {
		u, err := parseUnsettled(data)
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
