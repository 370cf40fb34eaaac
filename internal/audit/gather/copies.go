package gather

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/audit/bundle"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/hint"
)

// findCopies adds each journal that was named, and then the earlier logs of those
// that are homes.
func (g *gathering) findCopies(ctx context.Context) error {
	for _, path := range g.Journals {
		source, err := g.Locate([]string{path})
		if err != nil {
			source.Path = path
		}
		g.addCopy(ctx, source, err)
	}
	byDefault := len(g.Journals) == 0 && g.Mirror == ""
	if byDefault {
		source, err := g.Locate(nil)
		if err != nil {
			return err
		}
		g.addCopy(ctx, source, nil)
	}
	for _, l := range slices.Clone(g.logs) {
		// The user's own home has moved on from its earlier logs, whose damage must
		// not make every later reading fail.
		all := len(g.Origins) > 0 || !g.Alone && !byDefault
		if all || !g.Alone && g.awaits() {
			g.addPredecessors(ctx, l, all)
		}
	}
	return nil
}

func (g *gathering) awaits() bool {
	return slices.ContainsFunc(g.Awaited, func(origin string) bool { return !g.has(origin) })
}

// addPredecessors follows each record 1 to the log that it names, so that no other
// log can be planted among a home's. Without all, it stops once none is awaited.
func (g *gathering) addPredecessors(ctx context.Context, l log, all bool) {
	var retired []log
	for _, source := range l.Source.Retired() {
		retired = append(retired, g.describe(ctx, source))
	}
	for l.predecessor != "" && (all || g.awaits()) {
		i := slices.IndexFunc(retired, func(old log) bool { return old.Origin == l.predecessor })
		if i < 0 {
			break
		}
		l = retired[i]
		retired = slices.Delete(retired, i, i+1)
		if !g.has(l.Origin) {
			l.Trusted = g.trusts.of(l.Origin)
			g.logs = append(g.logs, l)
		}
	}
	for _, stray := range retired {
		if all {
			g.note("%s is left out, since no record 1 leads to it; name it with --journal to read it", stray.Source.Path)
		}
	}
}

func (g *gathering) addCopy(ctx context.Context, source evidence.Source, err error) {
	if slices.ContainsFunc(g.logs, func(l log) bool { return samePath(l.Source.Path, source.Path) }) {
		return
	}
	l := g.describe(ctx, source)
	l.Err = err
	l.Trusted = g.trusts.sole
	if l.Trusted == nil {
		l.Trusted = g.trusts.of(l.Origin)
	}
	if l.Trusted == nil && len(g.Trusts) > 0 && err == nil {
		l.Doubt = hint.With(errors.New("none of the trust files names this log"), "add its kit to --trust; if that is there, the log was replaced")
	}
	g.logs = append(g.logs, l)
}

func samePath(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return a == b || firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// describe takes a log's word for what it is. The verifier checks that later.
func (g *gathering) describe(ctx context.Context, source evidence.Source) (l log) {
	l.Request = g.Request
	l.Source = source
	if source.Bundle {
		l.Origin = bundle.ReadOrigin(ctx, source.Path)
	} else if source.Journal != nil {
		l.readOrigin(source.Journal)
	}
	// A home is held to its own trust file's origin, or another of the fleet's logs
	// could stand in for its journal.
	if own, _ := source.OwnTrust(); own != nil && own.Origin != l.Origin { // the verdict tells of a bad file
		l.Origin = own.Origin
		l.predecessor = ""
	}
	return l
}

func (l *log) readOrigin(journal fs.FS) {
	origin, _, _ := chain.ReadOrigin(journal) // the verifier reports a damaged record 1
	l.Origin = origin.Name
	l.predecessor = origin.Predecessor
}
