package witness_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export/witness"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
)

var client = witness.Client{Backoff: time.Millisecond}

func policyOf(t *testing.T, servers ...*witnesstest.Witness) *checkpoint.Policy {
	t.Helper()
	policy, err := checkpoint.ParsePolicy(witnesstest.Policy("all", servers...))
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

// ask has the log's whole journal cosigned.
func ask(t *testing.T, server *witnesstest.Witness, log *witnesstest.Log) error {
	t.Helper()
	policy, signed := policyOf(t, server), log.Signed(log.Size())
	answer := client.CosignAll(t.Context(), policy.Witnesses(), log.Journal(), signed)[0]
	if answer.Err != nil {
		return answer.Err
	}
	_, err := policy.Check(checkpoint.Attach(signed, answer.Cosignature))
	return err
}

// witnessed returns a log and a witness that has cosigned all of it.
func witnessed(t *testing.T) (*witnesstest.Log, *witnesstest.Witness) {
	t.Helper()
	log := witnesstest.NewLog(t, 10)
	server := witnesstest.New(t, "w", log.Signer.VerifierKey())
	if err := ask(t, server, log); err != nil {
		t.Fatal(err)
	}
	return log, server
}

func expectConflict(t *testing.T, err error, want witness.ConflictError) {
	t.Helper()
	if got, ok := errors.AsType[*witness.ConflictError](err); !ok || *got != want {
		t.Errorf("got %v, want %v", err, &want)
	}
}

func expectNoVerdict(t *testing.T, err error, text string) {
	t.Helper()
	if _, conflict := errors.AsType[*witness.ConflictError](err); conflict || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v, want no verdict and %q", err, text)
	}
}

func TestGrowingAndIdleLog(t *testing.T) {
	log, server := witnessed(t)
	for _, events := range []int{0, 30, 0} {
		if events > 0 {
			log.Grow(events)
		}
		before := server.Requests()
		if err := ask(t, server, log); err != nil || server.Size(witnesstest.Origin) != log.Size() || server.Requests() != before+2 {
			t.Fatalf("after %d events: %v, size %d, %d requests", events, err, server.Size(witnesstest.Origin), server.Requests()-before)
		}
	}
}

func TestWitnessAtASizeThatWeNeverSent(t *testing.T) {
	log, server := witnessed(t)
	log.Grow(20)
	for size := uint64(1); size <= log.Size(); size++ {
		server.Remember(witnesstest.Origin, size, log.Checkpoint(size).Root)
		if err := ask(t, server, log); err != nil {
			t.Errorf("from %d: %v", size, err)
		}
	}
}

func TestRollbackAndForks(t *testing.T) {
	for _, faults := range []witnesstest.Faults{{}, {Fork409: true}} {
		log, server := witnessed(t)
		server.Inject(faults)
		backup := log.Copy()
		log.Grow(5)
		if err := ask(t, server, log); err != nil {
			t.Fatal(err)
		}
		expectConflict(t, ask(t, server, backup), witness.ConflictError{Size: log.Size()})
		if backup.Grow(5); backup.Size() != log.Size() {
			t.Fatalf("the fork has %d records, not %d", backup.Size(), log.Size())
		}
		expectConflict(t, ask(t, server, backup), witness.ConflictError{Size: log.Size(), Forked: true})
		backup.Grow(5)
		expectConflict(t, ask(t, server, backup), witness.ConflictError{Size: log.Size(), Forked: true})
	}
}

func TestOvertakenByAnotherRun(t *testing.T) {
	log, server := witnessed(t)
	slow := log.Signed(log.Size())
	log.Grow(5)
	if err := ask(t, server, log); err != nil {
		t.Fatal(err)
	}
	if err := client.CosignAll(t.Context(), policyOf(t, server).Witnesses(), log.Journal(), slow)[0].Err; !errors.Is(err, witness.ErrSuperseded) {
		t.Errorf("got %v, want ErrSuperseded", err)
	}
}

func TestWitnessMovesBetweenRequests(t *testing.T) {
	log, server := witnessed(t)
	size := log.Size()
	log.Grow(30)
	moveUntil := func(last uint64) witnesstest.Faults {
		var mu sync.Mutex
		next := size
		return witnesstest.Faults{Before: func() {
			mu.Lock()
			defer mu.Unlock()
			next = min(next+1, last)
			server.Remember(witnesstest.Origin, next, log.Checkpoint(next).Root)
		}}
	}
	server.Inject(moveUntil(size + 3))
	if err := ask(t, server, log); err != nil {
		t.Error(err)
	}
	server.Inject(moveUntil(log.Size()))
	expectNoVerdict(t, ask(t, server, log), "keeps changing")
}

func TestPassingFaultsAreRetried(t *testing.T) {
	log := witnesstest.NewLog(t, 3)
	for _, faults := range []witnesstest.Faults{{Status: 503, Times: 2}, {Status: 429, Times: 2}, {LoseReply: true, Times: 1}} {
		server := witnesstest.New(t, "w", log.Signer.VerifierKey())
		server.Inject(faults)
		if err := ask(t, server, log); err != nil {
			t.Errorf("%+v: %v", faults, err)
		}
	}
}

func TestRefusalsAreNoEvidence(t *testing.T) {
	log, server := witnessed(t)
	for want, faults := range map[string]witnesstest.Faults{
		"witness w: it answered 500": {Status: 500},
		"it answered 409":            {Status: 409},
		"it answered 422":            {Status: 422}, // to a request with no proof in it
		"cannot reach it":            {LoseReply: true},
		"no valid cosignature":       {BadSignature: true},
	} {
		server.Inject(faults)
		expectNoVerdict(t, ask(t, server, log), want)
	}
	expectNoVerdict(t, ask(t, witnesstest.New(t, "w"), log), "does not know this log")
	expectNoVerdict(t, ask(t, witnesstest.New(t, "w", witnesstest.NewLog(t, 0).Signer.VerifierKey()), log), "does not accept the checkpoint key")
}

func TestDamageIsNotBlamedOnAFork(t *testing.T) {
	log, server := witnessed(t)
	log.Grow(40)
	if err := os.Truncate(filepath.Join(log.Home.Journal(), chain.SegmentID{Journal: chain.Actions, First: 1}.Path()), chain.SegmentHeaderBytes); err != nil {
		t.Fatal(err)
	}
	if err := ask(t, server, log); !errors.Is(err, chain.ErrDamaged) {
		t.Errorf("got %v, want ErrDamaged", err)
	}
}

func TestOneWitnessDoesNotStopTheOthers(t *testing.T) {
	log, up := witnessed(t)
	down, offline := witnesstest.New(t, "down"), witnesstest.New(t, "offline")
	down.Inject(witnesstest.Faults{Status: 502})
	offline.URL = ""
	log.Grow(3)
	results := client.CosignAll(t.Context(), policyOf(t, down, up, offline).Witnesses(), log.Journal(), log.Signed(log.Size()))
	if results[0].Err == nil || results[1].Err != nil || results[1].Cosignature.Witness != "w" || !errors.Is(results[2].Err, witness.ErrNoURL) {
		t.Errorf("got %+v", results)
	}
}

func TestHostileServers(t *testing.T) {
	log, honest := witnessed(t)
	w := policyOf(t, honest).Witnesses()[0]
	cosign := func(ctx context.Context, c witness.Client, server *httptest.Server) error {
		defer server.Close()
		w.URL = server.URL + "/?token=hunter2"
		err := c.CosignAll(ctx, []checkpoint.Witness{w}, log.Journal(), log.Signed(log.Size()))[0].Err
		if text := fmt.Sprint(err); strings.ContainsAny(text, "\x1b\n") || strings.Contains(text, "hunter2") || len(text) > 2000 {
			t.Errorf("unsafe error %q", text)
		}
		return err
	}
	redirect := http.RedirectHandler(honest.URL+"/add-checkpoint", http.StatusTemporaryRedirect)
	expectNoVerdict(t, cosign(t.Context(), client, httptest.NewServer(redirect)), "307")
	expectNoVerdict(t, cosign(t.Context(), client, httptest.NewTLSServer(redirect)), "certificate")

	endless := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusBadRequest)
		for err := error(nil); err == nil; {
			_, err = fmt.Fprint(w, "\x1b[2Jchain: valid\n")
		}
	})
	expectNoVerdict(t, cosign(t.Context(), client, httptest.NewServer(endless)), "400")

	silent := http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // so that the server sees the client leave
		<-r.Context().Done()
	})
	expectNoVerdict(t, cosign(t.Context(), witness.Client{Timeout: 10 * time.Millisecond, Backoff: 1}, httptest.NewServer(silent)), "cannot reach it")
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := cosign(cancelled, witness.Client{Backoff: time.Hour}, httptest.NewServer(silent)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v, want context.Canceled", err)
	}

	honest.URL = "witness.example"
	expectNoVerdict(t, ask(t, honest, log), "must begin with https://")
}
