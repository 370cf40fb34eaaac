package budget

import (
	"context"
	"errors"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func TestCallThatHoldsAllStopsNoWork(t *testing.T) {
	release := must.Get(Hold(t.Context(), 10*holdBytes))
	if holding.TryAcquire(1) {
		t.Error("there is more to hold")
	}
	Work(10 * workBytes)()

	ended, end := context.WithCancel(t.Context())
	end()
	if _, err := Hold(ended, 1); !errors.Is(err, context.Canceled) {
		t.Errorf("a call that is over got %v", err)
	}
	release()
	must.Get(Hold(t.Context(), holdBytes))()
}
