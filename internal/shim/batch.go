package shim

import (
	"bytes"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
)

// batches puts together the answers to the JSON-RPC batches of MCP 2025-03-26,
// keyed by the calls still unanswered. The SDK gets their messages one by one,
// since it never answers a batch that has a notification in it.
type batches map[jsonrpc.ID]*batch

type batch struct {
	size    int
	answers [][]byte
}

func (due batches) open(calls map[jsonrpc.ID]bool) {
	b := &batch{size: len(calls)}
	for id := range calls {
		due[id] = b
	}
}

// gather returns the line to send for an answer: itself, the batch that it
// completes, or nil while its batch lacks others.
func (due batches) gather(answer []byte) []byte {
	if len(due) == 0 {
		return answer
	}
	message, _ := jsonrpc.DecodeMessage(answer) // a refusal has no id, and so no batch
	response, ok := message.(*jsonrpc.Response)
	if !ok || due[response.ID] == nil {
		return answer
	}
	b := due[response.ID]
	delete(due, response.ID)
	if b.answers = append(b.answers, bytes.Clone(bytes.TrimSpace(answer))); len(b.answers) < b.size {
		return nil
	}
	return append(append([]byte("["), bytes.Join(b.answers, []byte(","))...), "]\n"...)
}
