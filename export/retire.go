package export

import (
	"fmt"
	"slices"
)

// linkSuccessors lets any succession accuse a log, and only a proven one retire it.
func linkSuccessors(logs []*Log) {
	byDir := map[string][]*Log{} // one for each store
	for _, l := range logs {
		byDir[l.Folder] = append(byDir[l.Folder], l)
	}
	heard := map[string]bool{}
	for _, l := range logs {
		for _, succession := range l.statements.successions {
			for _, old := range byDir[logDir(succession.Predecessor)] {
				if old.Folder != l.Folder && !heard[succession.name] {
					old.hear(succession)
				}
			}
			heard[succession.name] = true
		}
		for _, old := range byDir[logDir(l.predecessor)] {
			if l.predecessor != "" && old.Folder != l.Folder && old.Successor == "" {
				old.retireFor(l)
			}
		}
	}
}

// hear weighs what a successor says of this log.
func (l *Log) hear(succession storedSuccession) {
	s := l.scan
	finding, note := succession.weigh(s.store, l.end)
	if finding.Cause != "" && s.isAcknowledged(succession.name) {
		note = fmt.Sprintf("%s; the trust file acknowledges that, as %s", finding.Detail, succession.name)
	} else if finding.Cause != "" {
		l.Findings = append(l.Findings, finding)
	}
	if note != "" {
		l.Notes = append(l.Notes, note)
	}
}

// retireFor decides whether next has taken over. Whoever has a machine has its
// checkpoint key, so for a trusted log a heartbeat's word is not enough.
func (l *Log) retireFor(next *Log) {
	note := func(format string) {
		l.Notes = append(l.Notes, fmt.Sprintf("store %s: ", l.scan.store)+fmt.Sprintf(format, next.Origin, l.Origin))
	}
	namesThisLog := func(id storedIdentity) bool {
		return id.first.Digest() == next.scan.trust.FirstDigest && id.origin().Predecessor == l.Origin
	}
	switch {
	case l.LastRun.After(next.LastRun):
		note("%s claims to succeed %s, which has run since")
	case !l.Trusted:
		l.Successor = next.Origin
		note("only its heartbeat says that %s succeeds %s; give both trust files to check that")
	case !next.Trusted:
		note("%s claims to succeed %s; that counts once its trust file is given too")
	case !slices.ContainsFunc(next.statements.identities, namesThisLog):
		note("%s claims to succeed %s, but has shipped no record 1 that says so")
	default:
		l.Successor = next.Origin
		note("%s succeeds %s, whose own journal was not seen")
	}
	saysWhere := slices.ContainsFunc(next.statements.successions, func(s storedSuccession) bool { return s.Predecessor == l.Origin })
	if l.Successor != "" && !saysWhere {
		note("%s has not said where %s ended, so a rollback just before would not show")
	}
}
