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
	// The user's own home has moved on from its earlier logs, whose damage must
	// not make every later reading fail.
	if len(g.Origins) == 0 && (g.Alone || byDefault) {
		return nil
	}
	for _, l := range slices.Clone(g.logs) {
		if l.Source.Home == "" {
			continue
		}
		for _, h := range l.Source.Home.Retired() {
			old := g.describe(ctx, evidence.OfHome(h))
			old.Trusted = g.trusts.of(old.Origin)
			if old.Origin == "" || !g.has(old.Origin) {
				g.logs = append(g.logs, old)
			}
		}
	}
	return nil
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
	return l
}

func (l *log) readOrigin(journal fs.FS) {
	origin, _, _ := chain.ReadOrigin(journal) // the verifier reports a damaged record 1
	l.Origin = origin.Name
	l.predecessor = origin.Predecessor
}
