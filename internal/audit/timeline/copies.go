package timeline

import (
	"github.com/spoor-audit/spoor/verify"
)

// compareCopies finds a fork between two copies of one log, each of which is
// valid alone. Nothing says which is the true one, so both get the finding.
func compareCopies(logs []*Log) {
	byOrigin := map[string][]*Log{}
	for _, l := range verified(logs) {
		if l.Verdict.Valid() && l.request.Source.Journal != nil {
			byOrigin[l.Origin] = append(byOrigin[l.Origin], l)
		}
	}
	for _, copies := range byOrigin {
		for _, shorter := range copies {
			for _, longer := range copies {
				head := shorter.Verdict.Head
				if head.Size <= longer.Verdict.Head.Size && shorter != longer && !head.IsIn(longer.request.Source.Journal) {
					shorter.addFork(longer, head.Size)
					longer.addFork(shorter, head.Size)
				}
			}
		}
	}
}

func (l *Log) addFork(other *Log, through uint64) {
	if l.Verdict.Valid() {
		l.Verdict.Add(verify.Finding{
			Cause: verify.Forked, Sequence: 1, Through: through, File: other.request.Source.Path, Detail: "that copy of this log has other records",
		})
	}
}
