package forge

import (
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/verify"
)

// A Case is a journal with the verdict that follows from how it was made.
type Case struct {
	Name, About string
	Log         *Log
	Options     verify.Options
	// Cause and Sequence are those of the first finding; Cause is empty for a
	// valid journal. Through is 0 where verifiers may differ on it.
	Cause             verify.Cause
	Sequence, Through uint64
	NoVerdict         bool
}

// Landmarks in a sample's second pair, between the seals 18 and 32.
const (
	pair2     = 17
	spanStart = 19
	session   = 22 // a session event
	action    = 23 // an action event, as is the next
	spanSeal  = 32
	pair3     = 33
)

type caseList struct {
	*Sample
	other *Log // another log of the same shape
	cases []Case
}

// Cases returns every named case, made from fresh samples.
func Cases() []Case {
	c := &caseList{Sample: NewSample(), other: NewSample().Final}
	c.valid()
	c.records()
	c.files()
	c.ends()
	c.rewrites()
	c.fromOutside()
	return c.cases
}

// add tampers with a copy of base. The result may be changed until the next add.
func (c *caseList) add(name, about string, base *Log, tamper func(*Log)) *Case {
	log := base.Clone()
	if tamper != nil {
		tamper(log)
	}
	c.cases = append(c.cases, Case{Name: name, About: about, Log: log})
	return &c.cases[len(c.cases)-1]
}

func (c *Case) want(cause verify.Cause, sequence, through uint64) *Case {
	c.Cause, c.Sequence, c.Through = cause, sequence, through
	return c
}

func segment(j chain.Journal, first uint64) string {
	return chain.SegmentID{Journal: j, First: first}.Path()
}

func (c *caseList) valid() {
	c.add("new", "Only record 1, under an open head.", c.New, nil)
	c.add("closed", "Four pairs, a restart, a clock step and a clean shutdown.", c.Final, nil)
	c.add("live", "An open head covers records that no seal does.", c.Live, nil)
	c.add("past-head", "Two whole records lie past an open head.", c.Crashed, nil)
	c.add("torn-write", "The last record past an open head is cut short.", c.Crashed, func(l *Log) {
		last := l.At(l.Size())
		l.Cut(last.File(), last.End()-20)
	})
	c.add("seal-past-head", "The writer died between a seal and its head.", c.Final, func(l *Log) {
		seal := l.Find(chain.KindSeal, c.Crashed.Size())
		l.Cut(seal.File(), seal.End())
		l.Files[chain.HeadPath] = c.Live.Files[chain.HeadPath]
	})
	c.add("torn-rotation", "The writer died while it made the next pair.", c.Early, func(l *Log) {
		l.Files[segment(chain.Sessions, l.Size()+1)] = []byte("SPOORSEG")
	})
	c.add("rival-in-rest", "Past an open head lies a well-chained rival of the last record, which is in the other file.", c.Live, func(l *Log) {
		sessions := l.Head().Pair.ID(chain.Sessions).Path()
		l.Files[sessions] = slices.Concat(l.Files[sessions], renumbered(l.At(session).Record, l.Size(), l.At(l.Size()-1).Digest()))
	})
	c.add("adopted", "A writer recovered after a crash, and shut down.", c.Resumed, nil)
	c.add("stray-files", "A file manager has been here.", c.Stopped, func(l *Log) {
		l.Files["Thumbs.db"], l.Files["actions/._00000000000000000001.seg"] = []byte("x"), []byte("x")
	})
}

func (c *caseList) records() {
	p, next, s := c.Final.At(action), c.Final.At(action+1), c.Final.At(session)
	for _, flip := range []struct {
		name   string
		place  Place
		offset int
	}{
		{"payload", p, chain.HeaderBytes}, {"length", p, 3}, {"sequence", p, 15}, {"digest", p, len(p.Record) - 1},
		{"session-payload", s, chain.HeaderBytes}, {"origin", c.Final.At(1), chain.HeaderBytes},
		{"seal-key", c.Final.At(spanSeal), chain.HeaderBytes + 64},
	} {
		c.add("flip-"+flip.name, "One bit of a record is flipped.", c.Final, func(l *Log) {
			l.Flip(flip.place.File(), flip.place.Offset+flip.offset, 1)
		}).want(verify.Modified, flip.place.Sequence(), flip.place.Sequence())
	}
	c.add("record-zeroed", "A record is overwritten with zeros.", c.Final, func(l *Log) {
		l.Replace(p, make([]byte, len(p.Record)))
	}).want(verify.Modified, action, action)
	c.add("record-removed", "An action record is cut out.", c.Final, func(l *Log) { l.Replace(p) }).want(verify.Missing, action, action)
	c.add("records-swapped", "Two neighbours trade places.", c.Final, func(l *Log) {
		l.Splice(p.File(), p.Offset, next.End(), next.Record, p.Record)
	}).want(verify.Reordered, action, action+1)
	c.add("record-in-other-journal", "An action record is moved to the session journal.", c.Final, func(l *Log) {
		l.Replace(p)
		l.Replace(s, s.Record, p.Record)
	}).want(verify.Reordered, action, action)
	c.add("record-doubled", "A record stands twice.", c.Final, func(l *Log) { l.Replace(p, p.Record, p.Record) }).want(verify.Inserted, action+1, 0)
	c.add("record-copied-ahead", "A copy of a later record stands early.", c.Final, func(l *Log) {
		l.Replace(p, p.Record, l.At(action+6).Record)
	}).want(verify.Inserted, action+1, 0)
	c.add("bytes-inserted", "Garbage stands between two records.", c.Final, func(l *Log) {
		l.Replace(p, p.Record, []byte("garbage"))
	}).want(verify.Inserted, action+1, 0)
	c.add("record-foreign", "Another log's record takes this one's place.", c.Final, func(l *Log) {
		l.Replace(p, c.other.At(action).Record)
	}).want(verify.Foreign, action, action)
}

func (c *caseList) files() {
	sessions2, actions2, actions3 := segment(chain.Sessions, pair2), segment(chain.Actions, pair2), segment(chain.Actions, pair3)
	firstAction := c.Final.Find(chain.KindActionEvent, pair2).Sequence()
	remove := func(prefixes ...string) func(*Log) {
		return func(l *Log) {
			for name := range l.Files {
				if slices.ContainsFunc(prefixes, func(p string) bool { return strings.HasPrefix(name, p) }) {
					delete(l.Files, name)
				}
			}
		}
	}
	c.add("segment-removed", "One action segment is gone.", c.Final, remove(actions2)).want(verify.Missing, firstAction, 0)
	c.add("segment-emptied", "One action segment has no bytes.", c.Final, func(l *Log) { l.Cut(actions2, 0) }).want(verify.Missing, firstAction, 0)
	c.add("pairs-removed", "Two neighbouring pairs are gone.", c.Final,
		remove(sessions2, actions2, segment(chain.Sessions, pair3), actions3)).want(verify.Missing, pair2, 0)
	c.add("first-pair-removed", "The oldest pair is gone.", c.Final,
		remove(segment(chain.Sessions, 1), segment(chain.Actions, 1))).want(verify.Missing, 1, 0)
	c.add("actions-removed", "The action journal is gone.", c.Final, remove("actions/")).want(verify.Missing, c.Final.Find(chain.KindActionEvent, 0).Sequence(), 0)
	c.add("sessions-removed", "The session journal is gone.", c.Final, remove("sessions/")).want(verify.Missing, 1, 0)
	c.add("segments-swapped", "Two action segments trade names.", c.Final, func(l *Log) {
		l.Files[actions2], l.Files[actions3] = l.Files[actions3], l.Files[actions2]
	}).want(verify.Reordered, firstAction, 0)
	c.add("segment-renamed", "An action segment has another number.", c.Final, func(l *Log) {
		l.Files[segment(chain.Actions, pair2+1)] = l.Files[actions2]
		delete(l.Files, actions2)
	}).want(verify.Reordered, firstAction, 0)
	c.add("segment-foreign", "Another log's segment takes this one's place.", c.Final, func(l *Log) {
		l.Files[actions2] = c.other.Files[actions2]
	}).want(verify.Foreign, firstAction, 0)
	c.add("header-version-flipped", "A segment's version byte is changed, and its checksum is not.", c.Final, func(l *Log) {
		l.Flip(sessions2, 11, 3)
	}).want(verify.BadHeader, pair2, 0)
	c.add("newer-format", "Every file says, under a right checksum, that it is format 2.", c.Stopped, func(l *Log) {
		for name := range l.Files {
			l.Flip(name, 11, 3)
			FixChecksum(l.Files[name][:16])
		}
	}).NoVerdict = true
}

func (c *caseList) ends() {
	size, last := c.Final.Size(), c.Final.At(c.Final.Size())
	c.add("tail-cut", "The last record is cut short.", c.Final, func(l *Log) { l.Cut(last.File(), last.End()-1) }).want(verify.Truncated, size, size)
	c.add("tail-cut-at-seal", "The journal is cut exactly after an earlier seal.", c.Final, func(l *Log) {
		l.Cut(last.File(), l.At(size-2).End())
	}).want(verify.Truncated, size-1, size)
	c.add("head-removed", "The head is gone.", c.Final, func(l *Log) { delete(l.Files, chain.HeadPath) }).want(verify.BadHead, size+1, 0)
	c.add("head-flipped", "One bit of the head's size is flipped.", c.Final, func(l *Log) { l.Flip(chain.HeadPath, 27, 1) }).want(verify.BadHead, size+1, 0)
	c.add("head-reopened", "The head's closed flag is cleared, and its checksum mended.", c.Final, func(l *Log) {
		head := l.Head()
		head.Closed = false
		l.Files[chain.HeadPath] = head.Encode()
	}).want(verify.BadHead, size+1, 0)
	for _, older := range []struct {
		name string
		log  *Log
	}{{"closed", c.Stopped}, {"open", c.Live}} {
		c.add("head-older-"+older.name, "An older head is put back.", c.Final, func(l *Log) {
			l.Files[chain.HeadPath] = older.log.Files[chain.HeadPath]
		}).want(verify.BadHead, older.log.Size()+1, 0)
	}
	c.add("damage-behind-older-head", "An older open head is put back, and the record after it is changed.", c.Final, func(l *Log) {
		p := l.At(c.Live.Size() + 1)
		l.Flip(p.File(), p.Offset+chain.HeaderBytes, 1)
		l.Files[chain.HeadPath] = c.Live.Files[chain.HeadPath]
	}).want(verify.Modified, c.Live.Size()+1, 0)
	c.add("appended-after-close", "A well-chained record follows a clean shutdown.", c.Final, func(l *Log) {
		l.Append(l.At(action))
	}).want(verify.Inserted, size+1, size+1)
	c.add("pair-after-close", "An empty segment follows a clean shutdown.", c.Final, func(l *Log) {
		l.Files[segment(chain.Sessions, size+1)] = chain.SegmentHeader{Log: l.Head().Log, ID: chain.SegmentID{First: size + 1}}.Encode()
	}).want(verify.Inserted, size+1, 0)
}

func (c *caseList) rewrites() {
	edit := func(l *Log, sequence uint64) {
		p := l.At(sequence)
		l.Flip(p.File(), p.Offset+chain.HeaderBytes, 1)
	}
	c.add("rehash-one", "A record is edited and its own digest recomputed.", c.Final, func(l *Log) {
		edit(l, action)
		l.Rehash(action, action)
	}).want(verify.Rewritten, spanStart, action+1)
	c.add("rehash-all", "A record is edited and every later digest recomputed.", c.Final, func(l *Log) {
		edit(l, action)
		l.Rehash(action, l.Size())
	}).want(verify.Rewritten, spanStart, spanSeal)
	c.add("rehash-with-todays-key", "The same, with every later seal and the head signed by today's key.", c.Final, func(l *Log) {
		edit(l, action)
		l.Rebuild(action, nil)
	}).want(verify.Rewritten, spanStart, spanSeal)
	c.add("seals-stripped", "The seals are taken out, the rest renumbered and rehashed, and the head signed by today's key.", c.Stopped, func(l *Log) {
		l.Rebuild(1, func(p Place) bool { return p.Kind() == chain.KindSeal })
	}).want(verify.Rewritten, 1, 0)
	c.add("cut-with-todays-key", "The last seal is cut off, and the head signed by today's key.", c.Stopped, func(l *Log) {
		size := l.Size()
		l.Rebuild(size, func(Place) bool { return true })
	}).want(verify.Rewritten, c.Stopped.Size()-1, 0)
	unsealed := c.Live.Head().Pair.First
	c.add("rehash-unsealed", "A record that only the head covers is edited and rehashed.", c.Live, func(l *Log) {
		edit(l, l.Size()-1)
		l.Rehash(l.Size()-1, l.Size())
	}).want(verify.Rewritten, unsealed, c.Live.Size())
}

func (c *caseList) fromOutside() {
	stopped, final := c.Stopped.Checkpoint(), c.Final.Checkpoint()
	stored := func(checkpoints ...verify.Checkpoint) verify.Options {
		return verify.Options{Identity: c.Final.Identity(), Checkpoints: checkpoints}
	}
	c.add("checkpoints-agree", "The trust file and two checkpoints agree with the journal.", c.Final, nil).Options = stored(stopped, final)
	c.add("other-log", "Another log of the same name takes this one's place.", c.other, nil).want(verify.Foreign, 1, 0).Options = stored()
	c.add("rolled-back", "An older copy is put back.", c.Stopped, nil).want(verify.RolledBack, stopped.Size+1, final.Size).Options = stored(stopped, final)
	c.add("forked", "An older copy is put back and grows, and is checkpointed with the stolen key.", c.Fork, nil).
		want(verify.Forked, stopped.Size+1, c.Live.Size()).Options = stored(stopped, c.Live.Checkpoint(), c.Fork.Checkpoint())
}
