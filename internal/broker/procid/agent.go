package procid

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spoor-audit/spoor/internal/event"
)

// The ways in which an agent's run ends.
var (
	ErrExited = errors.New("the process exited")
	ErrExeced = errors.New("the process replaced its program")
)

const (
	// watchInterval bounds how long an idle session outlives its agent. Linux
	// reports an exec to no unprivileged watcher, so it has to be asked.
	watchInterval = 200 * time.Millisecond
	// maxCommandBytes bounds the argument list, which is only a claim.
	maxCommandBytes = 4096
)

// An Agent is one run of the program that started a connection's peer.
type Agent struct {
	// Verified describes the agent, and the peer under Shim.
	Verified event.Process
	// Command is the agent's argument list, which is a claim.
	Command []string

	agent, shim *run
}

// Identify describes the peer and its direct parent, and never looks further
// up. The caller must close the result.
func (c *Conn) Identify() (*Agent, error) {
	shim, shimFacts, err := describe(c.peer)
	if err != nil {
		return nil, fmt.Errorf("cannot identify process %d: %w", c.pid, err)
	}
	a, err := identifyParent(c.peer, shim)
	if err != nil {
		shim.close()
		return nil, fmt.Errorf("cannot identify the parent of process %d: %w", c.pid, err)
	}
	a.Verified.Shim = &shimFacts
	return a, nil
}

func identifyParent(child *process, shim *run) (*Agent, error) {
	parent, err := child.parent()
	if err != nil {
		return nil, err
	}
	defer parent.close()
	agent, facts, err := describe(parent)
	if err != nil {
		return nil, err
	}
	facts.Directory = agent.directory()
	a := &Agent{Verified: facts, Command: parent.command(), agent: agent, shim: shim}
	// Only if both runs have lasted until now are the facts theirs.
	if err := errors.Join(agent.check(), shim.check()); err != nil {
		agent.close()
		return nil, err
	}
	return a, nil
}

func describe(p *process) (*run, event.Process, error) {
	r, err := p.currentRun()
	if err != nil {
		return nil, event.Process{}, err
	}
	facts, err := r.facts()
	if err != nil {
		r.close()
		return nil, event.Process{}, err
	}
	facts.User = userName(facts.UID)
	return r, facts, nil
}

// Check returns [ErrExited] or [ErrExeced] if the agent's run is over, and
// [ErrHandedOver] if the peer has become another program. It costs a few system
// calls, so call it before every action. A peer that merely exits is no error:
// its connection ends, or the next read fails.
func (a *Agent) Check() error {
	if err := a.agent.check(); err != nil {
		return err
	}
	if errors.Is(a.shim.check(), ErrExeced) {
		return ErrHandedOver
	}
	return nil
}

// Wait blocks until [Agent.Check] fails or ctx ends, and returns that error.
func (a *Agent) Wait(ctx context.Context) error {
	ticker := time.NewTicker(watchInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-ticker.C:
			if err := a.Check(); err != nil {
				return err
			}
		}
	}
}

// Close releases the processes. From then on [Agent.Check] fails.
func (a *Agent) Close() {
	a.agent.close()
	a.shim.close()
}
