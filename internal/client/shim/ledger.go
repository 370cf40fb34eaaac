package shim

import (
	"bytes"
	"encoding/json"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// A ledger knows which of the client's calls are unanswered, and so does two
// things that MCP asks for and the SDK does not. A cancelled call gets no
// answer, which other SDKs would report as an error. And a batch, which MCP
// 2025-03-26 allows, is answered even if it has a notification in it.
type ledger struct {
	mu   sync.Mutex
	open map[jsonrpc.ID]*openCall
}

type openCall struct {
	cancelled bool
	endless   bool // a subscription, which is answered only when it ends
	batch     *batch
}

type batch struct {
	unanswered int
	answers    [][]byte
}

// enter notes the requests of one line. If one has the id of an unanswered
// call, it notes none and returns false.
func (l *ledger) enter(requests []*jsonrpc.Request, isBatch bool) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	calls := map[jsonrpc.ID]*openCall{}
	for _, request := range requests {
		if request.IsCall() {
			if calls[request.ID] != nil || l.open[request.ID] != nil {
				return false
			}
			calls[request.ID] = &openCall{endless: request.Method == "subscriptions/listen"}
		}
	}
	together := &batch{unanswered: len(calls)}
	for id, call := range calls {
		l.open[id] = call
		if isBatch {
			call.batch = together
		}
	}
	for _, request := range requests {
		var params struct{ RequestID any }
		if request.Method == "notifications/cancelled" && json.Unmarshal(request.Params, &params) == nil {
			if id, err := jsonrpc.MakeID(params.RequestID); err == nil && l.open[id] != nil {
				l.open[id].cancelled = true
			}
		}
	}
	return true
}

// settle returns the line to send in place of an answer, if any.
func (l *ledger) settle(id jsonrpc.ID, answer []byte) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	call := l.open[id]
	if call == nil {
		return answer
	}
	delete(l.open, id)
	if call.cancelled {
		answer = nil
	}
	b := call.batch
	if b == nil {
		return answer
	}
	if answer != nil {
		b.answers = append(b.answers, answer)
	}
	b.unanswered--
	if b.unanswered > 0 || len(b.answers) == 0 {
		return nil
	}
	return append(append([]byte("["), bytes.Join(b.answers, []byte(","))...), ']')
}

// due reports whether an answer is still to come.
func (l *ledger) due() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, call := range l.open {
		if !call.endless {
			return true
		}
	}
	return false
}
