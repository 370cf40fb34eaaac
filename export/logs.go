package export

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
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
	// LastRun is the latest run that left a trace, or zero. With nothing new,
	// only the first run of each hour does.
	LastRun time.Time
	// Successor is the log that took over from this one, if any. For a trusted
	// log, that is one whose trusted record 1 says so.
	Successor string
	// Trusted says that a trust file was given, so that signatures were checked.
	Trusted bool

	// Findings, Notes and Err are as in [Stored], for the newest objects only.
	Findings []verify.Finding
	Notes    []string
	Err      error

	scan        *storeScan
	predecessor string // as the newest heartbeat claims
	statements  statements
}

// Logs lists the logs in a store, by origin. It makes a few requests for each,
// however many checkpoints they have. A log with a trust file is listed even if
// the store has nothing of it; for the others, no signature is checked.
func Logs(ctx context.Context, store Store, trusts []*checkpoint.Trust) ([]Log, error) {
	byDir, err := logFolders(ctx, store)
	if err != nil {
		return nil, logFolder{store: store}.wrap(err)
	}
	above, err := inTheWay(ctx, store, ".")
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		return nil, logFolder{store: store}.wrap(err)
	}
	trustOf := map[string]*checkpoint.Trust{}
	for _, trust := range trusts {
		dir := logDir(trust.Origin)
		trustOf[dir] = trust
		byDir[dir] = append(byDir[dir], nil...)
	}
	above = slices.DeleteFunc(above, func(o Object) bool { return o.DeleteMarker && len(byDir) > 0 })
	if len(byDir) == 0 && len(above) > 0 {
		return []Log{{Folder: ".", Findings: []verify.Finding{logFolder{store: store}.badStore(above[0].Name)}}}, nil
	}
	var logs []Log
	for dir, objects := range byDir {
		s := newScan(store, dir, trustOf[dir])
		for _, o := range slices.Concat(above, objects) {
			s.reportInTheWay(o.Name)
		}
		logs = append(logs, Log{Folder: dir, scan: s})
	}
	if err := inParallel(len(logs), workers, func(i int) error { return logs[i].fill(ctx) }); err != nil {
		return nil, err
	}
	slices.SortFunc(logs, func(a, b Log) int { return cmp.Compare(cmp.Or(a.Origin, a.Folder), cmp.Or(b.Origin, b.Folder)) })
	linkSuccessors(logs)
	return logs, nil
}

// logFolders returns the folders of a store's logs, each with the objects that
// stand in its place.
func logFolders(ctx context.Context, store Store) (map[string][]Object, error) {
	byDir := map[string][]Object{}
	count := 0
	for o, err := range store.List(ctx, ".") {
		count++
		switch {
		case err != nil:
			return nil, err
		case count > maxLogs:
			return nil, fmt.Errorf("it has more than %d entries at its top, which is the limit", maxLogs)
		case !logDirPattern.MatchString(o.Name):
		case o.Folder || o.DeleteMarker:
			byDir[o.Name] = append(byDir[o.Name], nil...)
		default:
			byDir[o.Name] = append(byDir[o.Name], o)
		}
	}
	return byDir, nil
}

// fill returns an error only if the store does not answer.
func (l *Log) fill(ctx context.Context) error {
	s := l.scan
	if err := s.read(ctx, newestCheckpoint); err != nil {
		return s.wrap(err)
	}
	l.Findings, l.Notes, l.Err = s.findings, s.allNotes(), s.wrap(s.err)
	if s.trust != nil {
		l.Trusted = true
		l.Origin = s.trust.Origin
	}
	if c, err := checkpoint.Parse(s.newest.signed); err == nil {
		l.Origin = c.Origin
		l.Newest = s.newest.forVerify()
	}
	if fork, found := s.forkAtNewest(); found {
		l.Findings = append(l.Findings, fork)
	}
	if size := s.newestEvidence(); size > s.newest.size {
		l.Notes = append(l.Notes, fmt.Sprintf("store %s: %s has a signed object of size %d, and no checkpoint of it; an export was interrupted, or that was deleted", s.store, s.dir, size))
	}
	if err := l.findHeartbeat(ctx); err != nil {
		return s.wrap(err)
	}
	wanted := "succession-"
	if l.predecessor != "" {
		wanted = "" // the identity too, which can prove that claim
	}
	var err error
	l.statements, err = s.readStatements(ctx, wanted)
	l.Findings = append(l.Findings, slices.DeleteFunc(l.statements.findings, func(f verify.Finding) bool { return s.isAcknowledged(f.File) })...)
	return s.wrap(err)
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

func (l *Log) findHeartbeat(ctx context.Context) error {
	s, trust := l.scan, l.scan.trust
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
			// A later run in that hour shows by the checkpoint that it added.
			if added := s.newest.stored.UTC().Truncate(time.Second); added.After(l.LastRun) && heartbeatName(added) == heartbeatName(l.LastRun) {
				l.LastRun = added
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
