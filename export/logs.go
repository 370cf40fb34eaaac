package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/verify"
)

const (
	maxLogs = 100_000
	// maxHeartbeatTries bounds how many are read to find a sound one.
	maxHeartbeatTries = 32
	// maxClockSkew is how far in the future a heartbeat may lie.
	maxClockSkew = 5 * time.Minute
)

// A Log is one log in a store. Its texts may quote the store, so they are hostile.
type Log struct {
	// Origin is empty if no object in Folder names it.
	Origin, Folder string
	// Newest is the newest checkpoint. Its size is 0 if there is none.
	Newest verify.Checkpoint
	// LastRun is the time of the newest heartbeat, or zero.
	LastRun time.Time
	// Successor is the log that took over from this one, if any.
	Successor string
	// Trusted says that a trust file was given, so that signatures were checked.
	Trusted bool

	// Findings, Notes and Err are as in [Stored], for the newest objects only.
	Findings []verify.Finding
	Notes    []string
	Err      error

	predecessor string
}

// Logs lists the logs in a store, by origin. It makes a few requests for each,
// however many checkpoints they have. A log with a trust file is listed even if
// the store has nothing of it; for the others, no signature is checked.
func Logs(ctx context.Context, store Store, trusts []*checkpoint.Trust) ([]Log, error) {
	byDir := map[string]*checkpoint.Trust{}
	count := 0
	for o, err := range store.List(ctx, ".") {
		count++
		if err == nil && count > maxLogs {
			err = fmt.Errorf("it has more than %d entries at its top, which is the limit", maxLogs)
		}
		if err != nil {
			return nil, logFolder{store: store}.wrap(err)
		} else if o.Folder && logDirPattern.MatchString(o.Name) {
			byDir[o.Name] = nil
		}
	}
	for _, trust := range trusts {
		byDir[logDir(trust.Origin)] = trust
	}
	var logs []Log
	for dir := range byDir {
		logs = append(logs, Log{Folder: dir})
	}
	err := inParallel(len(logs), workers, func(i int) error {
		return logs[i].fill(ctx, logFolder{store, logs[i].Folder}, byDir[logs[i].Folder])
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(logs, func(a, b Log) int { return cmp.Compare(cmp.Or(a.Origin, a.Folder), cmp.Or(b.Origin, b.Folder)) })
	linkSuccessors(logs)
	return logs, nil
}

// fill returns an error only if the store does not answer.
func (l *Log) fill(ctx context.Context, place logFolder, trust *checkpoint.Trust) error {
	s := &storeScan{logFolder: place, trust: trust}
	if err := s.read(ctx, newestCheckpoint); err != nil {
		return s.wrap(err)
	}
	l.Findings, l.Notes, l.Err = s.findings, s.allNotes(), s.wrap(s.err)
	if trust != nil {
		l.Trusted = true
		l.Origin = trust.Origin
	}
	if c, err := checkpoint.Parse(s.newest.signed); err == nil {
		l.Origin = c.Origin
		l.Newest = s.newest.forVerify()
	}
	if fork, found := s.forkAtNewest(); found {
		l.Findings = append(l.Findings, fork)
	}
	return s.wrap(l.findHeartbeat(ctx, place, trust))
}

// forkAtNewest finds the one kind of fork that shows without a journal.
func (s *storeScan) forkAtNewest() (verify.Finding, bool) {
	for _, c := range s.checkpoints {
		if c.trusted && c.size == s.newest.size && c.root != s.newest.root {
			return verify.Finding{
				Cause: verify.Forked, Sequence: 1, Through: c.size, File: c.name,
				Detail: fmt.Sprintf("store %s: another checkpoint of this size has another root", s.store),
			}, true
		}
	}
	return verify.Finding{}, false
}

func (l *Log) findHeartbeat(ctx context.Context, s logFolder, trust *checkpoint.Trust) error {
	latest, tries := time.Now().Add(maxClockSkew), 0
	for o, err := range s.listContent(ctx, heartbeatsDir) {
		if err != nil {
			return err
		} else if path.Base(o.Name) < heartbeatName(latest) {
			continue // it is for an hour that has not come
		}
		signed, err := s.get(ctx, o, maxHeartbeatBytes)
		if err != nil {
			return err
		}
		h, err := openHeartbeat(signed, trust)
		if err == nil && logDir(h.origin) == s.dir && heartbeatName(h.time) == path.Base(o.Name) && h.time.Before(latest) {
			// One that was stored ahead of its time shows no life after that.
			l.LastRun = h.time
			if !o.Stored.IsZero() && o.Stored.Add(maxClockSkew).Before(h.time) {
				l.LastRun = o.Stored.UTC().Truncate(time.Second)
			}
			l.Origin, l.predecessor = h.origin, h.predecessor
			return nil
		}
		tries++
		if tries == 1 {
			l.Notes = append(l.Notes, fmt.Sprintf("store %s: %s is not a sound heartbeat, and is ignored", s.store, o.Name))
		} else if tries == maxHeartbeatTries {
			break
		}
	}
	return nil
}

func openHeartbeat(signed []byte, trust *checkpoint.Trust) (heartbeat, error) {
	text, _ := splitNote(signed)
	h, err := parseHeartbeat(string(text))
	if err == nil && h.predecessor != "" {
		err = chain.CheckOriginName(h.predecessor)
	}
	if trust != nil {
		_, signatureErr := trust.OpenText(signed)
		err = errors.Join(err, signatureErr)
	}
	return h, err
}

// linkSuccessors never lets an unchecked heartbeat retire a trusted log, nor a
// log retire one that ran after it.
func linkSuccessors(logs []Log) {
	byOrigin := map[string]*Log{}
	for i := range logs {
		byOrigin[logs[i].Origin] = &logs[i]
	}
	for _, l := range logs {
		old := byOrigin[l.predecessor]
		if l.predecessor == "" || l.predecessor == l.Origin || old == nil {
			continue
		}
		if (l.Trusted || !old.Trusted) && !old.LastRun.After(l.LastRun) {
			old.Successor = l.Origin
		}
	}
}
