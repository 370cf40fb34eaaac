package view

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spoor-audit/spoor/internal/audit/timeline"
	"github.com/spoor-audit/spoor/internal/audit/view/feed"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
	"github.com/spoor-audit/spoor/internal/ui/table"
)

// The formats for other tools. Like JSON, they have one row to a line.
const (
	OCSF       = "ocsf"
	Timesketch = "timesketch"
)

// writeLines writes JSON Lines, and never a part of one: after a kill, the next
// run's first line would be joined to it.
func (l *Listing) writeLines(ctx context.Context, w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10)
	return l.stream(ctx, func(r *row) error {
		line, err := l.line(r)
		if err == nil && len(line) > out.Available() {
			err = out.Flush()
		}
		if err == nil {
			_, err = out.Write(line)
		}
		return err
	}, out.Flush)
}

func (l *Listing) line(r *row) ([]byte, error) {
	var value any
	switch l.opts.Format {
	case OCSF:
		value = feed.OCSF(feedEvent(r))
	case Timesketch:
		value = feed.Timesketch(feedEvent(r))
	default:
		value = rowJSON(l.view, r)
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	if l.opts.Format == JSON && l.delivery != nil {
		encoded = fmt.Appendf(nil, `{"event_id":%q,%s`, feed.ID(r), encoded[1:])
	}
	return append(safetext.JSON(encoded), '\n'), nil
}

// feedEvent spells out control characters in the words, which other tools show as they are.
func feedEvent(r *row) feed.Event {
	const maxMessageBytes = 2 << 10
	e := feed.Event{Row: r, Title: safetext.Line(Title(r)), Grave: isGrave(r)}
	lines := Lines(r)
	if op := r.Operation; op != nil {
		e.Host = Host(op)
		e.ErrorStatus = HasErrorStatus(op)
	} else if s := r.Session; r.Type == timeline.TypeSession {
		lines = []string{join(" · ", s.ID, process(s.Verified), describeDecision(s.Decision), Count(s.Actions, "operation"), s.EndReason)}
	}
	e.Message = safetext.Line(table.Clip(join(": ", Title(r), strings.Join(lines, " · ")), maxMessageBytes))
	return e
}
