package synth

import (
	"iter"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spoor-audit/spoor/internal/event"
)

// A step is one thing that the broker would do to its journal.
type step struct {
	at      time.Duration // since the story began
	verb    verb
	session string // empty for the broker's own events
	event   *event.Event
}

type verb int

const (
	record verb = iota
	openSession
	closeSession
	renewKey
	seal
)

// A role is the script of one agent, or of the owner. Each value that it
// yields is a time to wait. It ends only by returning: the story runs every
// role to its end, so that the journal leaves nothing open.
type role iter.Seq[time.Duration]

type player struct {
	resume func() (time.Duration, bool)
	due    time.Duration
}

// A story simulates a broker with its agents and its owner. The same options
// and seed give the same steps.
type story struct {
	rand *rand.Rand
	pace pacing
	// clock turns a moment of the story into the time that events mention.
	clock func(time.Duration) time.Time
	emit  func(step)

	now      time.Duration
	players  []*player
	records  int // so far, but for those that rotation adds
	target   int
	nextSeal int

	sessions int    // begun so far
	live     int    // and not yet ended
	ending   string // why every session must end now, if they must
	locked   bool
}

// pacing is what differs between the paces.
type pacing struct {
	sealEvery int
	agents    int           // at one time
	calls     int           // in a session, on average
	thinking  time.Duration // between two calls, on average
}

var pacings = map[Pace]pacing{
	Busy: {sealEvery: 1000, agents: 8, calls: 80, thinking: 400 * time.Millisecond},
	Desk: {sealEvery: 20, agents: 2, calls: 30, thinking: 9 * time.Second},
}

func newStory(opts Options, chapter uint64, clock func(time.Duration) time.Time, emit func(step)) *story {
	pace := pacings[opts.Pace]
	// A short story still needs several sessions.
	pace.agents = min(pace.agents, max(2, opts.Records/100))
	pace.calls = min(pace.calls, max(2, opts.Records/40))
	return &story{rand: rand.New(rand.NewPCG(opts.Seed, chapter)), pace: pace, clock: clock, emit: emit, target: opts.Records}
}

// tell runs the story to its end, or until stop says so.
func (s *story) tell(stop func() bool) {
	s.nextSeal = s.pace.sealEvery
	s.record("", &event.Event{Type: event.BrokerStart, Version: "1.0.0", Actor: s.owner("")})
	s.now += s.around(4 * time.Second)
	s.unlock()

	roles := []role{s.ownerRole}
	for range s.pace.agents {
		roles = append(roles, s.agentRole)
	}
	for _, r := range roles {
		resume, release := iter.Pull(iter.Seq[time.Duration](r))
		defer release()
		s.players = append(s.players, &player{resume: resume, due: s.now})
	}
	for len(s.players) > 0 && !stop() {
		s.advance()
	}
	s.record("", &event.Event{Type: event.BrokerStop, Reason: "signal"})
}

// advance resumes the role whose wait ends first.
func (s *story) advance() {
	first := 0
	for i, p := range s.players {
		if p.due < s.players[first].due {
			first = i
		}
	}
	p := s.players[first]
	s.now = max(s.now, p.due)
	wait, more := p.resume()
	if p.due = s.now + wait; !more {
		s.players = slices.Delete(s.players, first, first+1)
	}
}

// over reports whether only the records of an orderly shutdown still fit.
func (s *story) over() bool {
	const perSession, shutdown = 3, 6
	return s.records+perSession*s.live+shutdown >= s.target
}

func (s *story) record(session string, e *event.Event) {
	s.do(step{verb: record, session: session, event: e}, 1)
}

func (s *story) do(next step, records int) {
	s.now += 20*time.Microsecond + s.around(200*time.Microsecond)
	next.at = s.now
	s.emit(next)
	if s.records += records; s.records >= s.nextSeal {
		s.emit(step{at: s.now, verb: seal})
		s.records++
		s.nextSeal = s.records + s.pace.sealEvery/2 + s.rand.IntN(s.pace.sealEvery)
	}
}

// around returns a waiting time with this mean: mostly short, now and then long.
func (s *story) around(mean time.Duration) time.Duration {
	return mean/4 + time.Duration(s.rand.ExpFloat64()*0.75*float64(mean))
}

func (s *story) oneIn(n int) bool { return s.rand.IntN(n) == 0 }

func pick[T any](s *story, from []T) T { return from[s.rand.IntN(len(from))] }

func (s *story) text(alphabet string, length int) string {
	b := make([]byte, length)
	for i := range b {
		b[i] = alphabet[s.rand.IntN(len(alphabet))]
	}
	return string(b)
}

func (s *story) hex(length int) string { return s.text("0123456789abcdef", length) }

// id looks like the broker's ids, but follows from the seed.
func (s *story) id(prefix string) string {
	return prefix + s.text("abcdefghijklmnopqrstuvwxyz234567", 12)
}
