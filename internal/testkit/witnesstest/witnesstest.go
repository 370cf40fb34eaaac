// Package witnesstest runs a c2sp.org/tlog-witness witness inside a test, with
// the faults that real ones have. It checks proofs with x/mod's tlog, which
// shares no code with the package that makes them.
package witnesstest

import (
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	formats "github.com/transparency-dev/formats/note"
	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

// Faults are the ways in which a witness can be told to behave.
type Faults struct {
	Status       int  // answer with this status, and do nothing
	Times        int  // if not 0, Status and LoseReply stop after this many requests
	LoseReply    bool // do the work, then drop the connection
	BadSignature bool // cosign with a wrong signature
	Fork409      bool // answer another root at the same size with 409, not 422
	// Before is called as each request arrives, with no lock held.
	Before func()
}

// A Witness is a running server.
type Witness struct {
	Name, Key, URL string

	signer   note.Signer
	mu       sync.Mutex
	keys     []note.Verifier
	trees    map[string]tlog.Tree // by origin
	faults   Faults
	requests int
}

// New starts a witness that knows the logs with these verifier keys.
func New(t testing.TB, name string, logKeys ...string) *Witness {
	t.Helper()
	w := &Witness{Name: name, trees: map[string]tlog.Tree{}}
	private, public, err := note.GenerateKey(rand.Reader, "witness.example/"+name)
	if err == nil {
		w.Key, err = formats.VKeyToCosignatureV1(public)
	}
	if err == nil {
		w.signer, err = formats.NewSignerForCosignatureV1(private)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, key := range logKeys {
		w.AddKey(t, key)
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /prefix/add-checkpoint", w.serve)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	w.URL = server.URL + "/prefix"
	return w
}

// Policy returns a policy that needs threshold ("all", "any" or a number) of the witnesses.
func Policy(threshold string, witnesses ...*Witness) []byte {
	var policy []byte
	group := "group witnesses " + threshold
	for _, w := range witnesses {
		policy = fmt.Appendf(policy, "witness %s %s %s\n", w.Name, w.Key, w.URL)
		group += " " + w.Name
	}
	return append(policy, group+"\nquorum witnesses\n"...)
}

// PolicyFile writes a [Policy] and returns its path.
func PolicyFile(t testing.TB, threshold string, witnesses ...*Witness) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "witnesses.policy")
	if err := os.WriteFile(path, Policy(threshold, witnesses...), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// AddKey registers a log's verifier key.
func (w *Witness) AddKey(t testing.TB, key string) {
	t.Helper()
	verifier, err := formats.NewVerifier(key)
	if err != nil {
		t.Fatal(err)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.keys = append(w.keys, verifier)
}

// Inject replaces the faults. The zero value makes the witness sound again.
func (w *Witness) Inject(faults Faults) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults = faults
}

// Remember makes the witness believe that it has cosigned this tree.
func (w *Witness) Remember(origin string, size uint64, root [32]byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trees[origin] = tlog.Tree{N: int64(size), Hash: root}
}

// Size returns the size of the log's latest cosigned checkpoint.
func (w *Witness) Size(origin string) uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return uint64(w.trees[origin].N)
}

// Requests returns how many requests have arrived.
func (w *Witness) Requests() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.requests
}

func (w *Witness) arrive() Faults {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.requests++
	faults := w.faults
	if w.faults.Times--; w.faults.Times == 0 {
		w.faults.Status, w.faults.LoseReply = 0, false
	}
	return faults
}

func (w *Witness) serve(response http.ResponseWriter, request *http.Request) {
	faults := w.arrive()
	if faults.Before != nil {
		faults.Before()
	}
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return
	}
	if faults.Status != 0 {
		http.Error(response, "injected fault", faults.Status)
		return
	}
	status, answer := w.addCheckpoint(string(body), faults)
	if faults.LoseReply {
		panic(http.ErrAbortHandler)
	}
	if status == http.StatusConflict {
		response.Header().Set("Content-Type", "text/x.tlog.size")
	}
	response.WriteHeader(status)
	fmt.Fprint(response, answer)
}

func (w *Witness) addCheckpoint(body string, faults Faults) (status int, answer string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r, ok := parseRequest(body)
	if !ok {
		return http.StatusBadRequest, "malformed request\n"
	}
	var keys []note.Verifier
	for _, key := range w.keys {
		if key.Name() == r.origin {
			keys = append(keys, key)
		}
	}
	n, err := note.Open([]byte(r.signed), note.VerifierList(keys...))
	known := w.trees[r.origin]
	switch {
	case len(keys) == 0:
		return http.StatusNotFound, "unknown log\n"
	case err != nil:
		return http.StatusForbidden, "invalid signature\n"
	case r.old != known.N, faults.Fork409 && r.tree.N == known.N && r.tree != known:
		return http.StatusConflict, fmt.Sprintln(known.N)
	case r.old == 0 && len(r.proof) > 0, r.old > 0 && tlog.CheckTree(r.proof, r.tree.N, r.tree.Hash, known.N, known.Hash) != nil:
		return http.StatusUnprocessableEntity, "bad consistency proof\n"
	}
	w.trees[r.origin] = r.tree
	if faults.BadSignature {
		n.Text = "another " + n.Text
	}
	cosigned, err := note.Sign(&note.Note{Text: n.Text}, w.signer)
	if err != nil {
		return http.StatusInternalServerError, err.Error()
	}
	return http.StatusOK, string(cosigned[len(n.Text)+1:])
}

type addRequest struct {
	old            int64
	proof          tlog.TreeProof
	origin, signed string
	tree           tlog.Tree
}

func parseRequest(body string) (r addRequest, ok bool) {
	head, signed, _ := strings.Cut(body, "\n\n")
	lines, text := strings.Split(head, "\n"), strings.Split(signed, "\n")
	old, err := strconv.ParseInt(strings.TrimPrefix(lines[0], "old "), 10, 64)
	// Like real witnesses, this one takes no fourth line of text.
	if err != nil || lines[0] != fmt.Sprint("old ", old) || len(lines) > 1+63 || len(text) < 5 || text[3] != "" {
		return r, false
	}
	r = addRequest{old: old, origin: text[0], signed: signed}
	for _, line := range lines[1:] {
		hash, err := tlog.ParseHash(line)
		if err != nil {
			return r, false
		}
		r.proof = append(r.proof, hash)
	}
	if r.tree.N, err = strconv.ParseInt(text[1], 10, 64); err != nil {
		return r, false
	}
	r.tree.Hash, err = tlog.ParseHash(text[2])
	return r, err == nil && old >= 0 && old <= r.tree.N
}
