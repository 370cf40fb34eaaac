package export_test

import (
	"fmt"
	"math"
	"path"
	"testing"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/testkit/tsatest"
)

func TestStoredTimestampsAddNoRequests(t *testing.T) {
	t.Parallel()
	base := newMachineWith(t, 3100, 0)
	var requests, asked []int
	for _, history := range []uint64{1, 3000} {
		m := base.backup()
		server, store := newBucket(t)
		authority := tsatest.New(t)
		opts := export.Options{Authority: &export.Authority{URL: authority.URL}, Now: at("2026-03-01T10:00:00Z")}
		newest := m.export(opts, store).Stores[0].Name
		plantHistory(server, newest, history)
		for size := history; size > 0; size-- {
			server.Put(fmt.Sprintf("%s/timestamps/%016x-%020d-%064x-0.tsr.v1", path.Dir(path.Dir(newest)), math.MaxUint64-size, size, size), nil)
		}
		server.Requests()
		m.grow(100).export(opts, store)
		m.export(opts, store)
		requests = append(requests, server.Requests())
		asked = append(asked, authority.Requests())
	}
	if requests[0] != requests[1] || asked[0] != 2 || asked[1] != 2 {
		t.Errorf("with a short and a long history: %d requests to the store, %d to the authority", requests, asked)
	}
}

func TestFillingInIsBounded(t *testing.T) {
	t.Parallel()
	m := newMachine(t, 20)
	_, store := newBucket(t)
	for range 20 {
		m.grow(1).export(export.Options{}, store)
	}
	opts := export.Options{Authority: &export.Authority{URL: tsatest.New(t).URL}}
	for _, want := range []int{17, 0} {
		if got := m.export(opts, store).Stores[0]; got.Timestamps != want || got.Unstamped != nil {
			t.Errorf("got %+v, want %d timestamps", got, want)
		}
	}
}
