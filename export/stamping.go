package export

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"slices"
	"sync"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/checkpoint/timestamp"
	"github.com/spoor-audit/spoor/export/internal/post"
)

// maxMissed bounds how many earlier checkpoints one run gets a token for. The
// newest one's token covers the records of all the others too.
const maxMissed = 16

// An Authority is an RFC 3161 timestamp authority.
type Authority struct {
	URL string
	// Roots, if there are any, must vouch for each token. Without them the chain
	// is left to whoever verifies.
	Roots []*x509.Certificate
}

// A stamper asks an authority on behalf of all of a run's stores.
type stamper struct {
	mu     sync.Mutex
	tokens map[tree][]byte
	err    error // after the first failure, the authority is left alone
}

func (s *stamper) token(ctx context.Context, a *Authority, c checkpoint.Checkpoint) ([]byte, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := tree{c.Size, c.Root}
	if token, ok := s.tokens[t]; ok {
		return token, nil
	}
	if s.err != nil {
		return nil, s.err
	}
	token, err := a.ask(ctx, c)
	if err != nil {
		s.err = fmt.Errorf("timestamp authority: %w", err)
		return nil, s.err
	}
	if s.tokens == nil {
		s.tokens = map[tree][]byte{}
	}
	s.tokens[t] = token
	return token, nil
}

func (a *Authority) ask(ctx context.Context, c checkpoint.Checkpoint) ([]byte, error) {
	request, err := timestamp.NewRequest(c)
	if err != nil {
		return nil, err
	}
	reply, err := post.Request{URL: a.URL, ContentType: "application/timestamp-query", Body: request.Query}.Send(ctx)
	if err != nil {
		return nil, err
	}
	if reply.Status != http.StatusOK {
		return nil, reply.Refusal()
	}
	_, err = request.Accept(reply.Body)
	if err == nil && len(a.Roots) > 0 {
		_, err = timestamp.Check(reply.Body, c, a.Roots)
	}
	return reply.Body, err
}

// shipTimestamps adds a token for the run's checkpoint, and for those that were
// missed since the last token. An error is the store's, not the authority's.
func (s *shipment) shipTimestamps(ctx context.Context, r *run) error {
	head := treeOf(r.report.Journal)
	earlier, err := s.listEarlier(ctx, head)
	if err != nil {
		return err
	}
	stamped, err := s.newestTimestamp(ctx, r.Authority.Roots, func(t tree) bool { return t == head || slices.Contains(earlier, t) })
	if err != nil || stamped.Size == head.size {
		return err
	}
	token, err := r.stamper.token(ctx, r.Authority, head.checkpoint(s.trust))
	if err != nil {
		s.report.Unstamped = err
		return nil
	}
	if err := s.addToken(ctx, head, token); err != nil {
		return err
	}
	// Below a token, a later one would say less than is known already.
	missed := slices.DeleteFunc(earlier, func(t tree) bool { return t.size <= stamped.Size })
	return s.fillIn(ctx, r, missed)
}

// listEarlier returns the trees that the newest checkpoints before head are named for.
func (s *shipment) listEarlier(ctx context.Context, head tree) (trees []tree, err error) {
	names := 0
	for o, err := range s.listContent(ctx, checkpointsDir) {
		names++
		if err != nil || len(trees) == maxMissed || names > maxTokenNames {
			return trees, err
		}
		t, _ := treeInName(o.Name)
		if hasCheckpointName(o.Name) && t.size < head.size && !slices.Contains(trees, t) {
			trees = append(trees, t)
		}
	}
	return trees, nil
}

// fillIn gives up quietly if the authority does, as one that limits its rate
// will: the head's token has covered these records.
func (s *shipment) fillIn(ctx context.Context, r *run, missed []tree) error {
	for _, t := range missed {
		name := s.checkpointName(t)
		content, err := s.get(ctx, Object{Name: name}, checkpoint.MaxNoteBytes)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		if _, flaw := s.checkObject(name, content); flaw != nil {
			continue
		}
		token, refusal := r.stamper.token(ctx, r.Authority, t.checkpoint(s.trust))
		if refusal != nil {
			break
		}
		if err := s.addToken(ctx, t, token); err != nil {
			return err
		}
	}
	return nil
}

func (s *shipment) addToken(ctx context.Context, t tree, token []byte) error {
	added, err := s.add(ctx, s.tokenName(t, token), token)
	if added {
		s.report.Timestamps++
	}
	return err
}
