package export

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/verify"
)

const (
	alarmTitle = "spoor alarm v1"
	// maxAlarmFindings is how many findings an alarm holds.
	maxAlarmFindings = 10
)

// An alarm says that an export found the journal broken. Without one, a machine
// that was rolled back would look like one whose job has died.
type alarm struct {
	origin   string
	first    chain.Digest // of record 1, as the machine's trust file has it
	time     time.Time
	findings []verify.Finding // without their details
}

func (a alarm) text() string {
	text := fmt.Sprintf("%s\norigin %s\nlog %s\ntime %s\n", alarmTitle, a.origin, a.first, a.time.UTC().Format(time.RFC3339))
	for _, f := range a.findings {
		text += fmt.Sprintf("finding %s %d %d %d %+q\n", f.Cause, f.Sequence, f.Through, f.Offset, f.File)
	}
	return text
}

func parseAlarm(text string) (alarm, error) {
	fields := noteFields(text)
	when, err := time.Parse(time.RFC3339, fields.first("time"))
	a := alarm{origin: fields.first("origin"), first: parseDigest(fields.first("log")), time: when}
	for _, line := range fields["finding"][:min(len(fields["finding"]), maxAlarmFindings)] {
		var f verify.Finding
		_, _ = fmt.Sscanf(line, "%s %d %d %d %q", &f.Cause, &f.Sequence, &f.Through, &f.Offset, &f.File) // compared below
		a.findings = append(a.findings, f)
	}
	if err != nil || len(a.findings) == 0 || a.text() != text {
		return alarm{}, errors.New("malformed alarm")
	}
	return a, nil
}

// name is the same for as long as the findings are, so that a job that fails
// every five minutes leaves one alarm.
func (a alarm) name() string {
	var key strings.Builder
	fmt.Fprintln(&key, a.first)
	for _, f := range a.findings {
		if isRollback(f) {
			f.Sequence = 0 // it moves with every new record
		}
		fmt.Fprintf(&key, "%s %d %q\n", f.Cause, f.Sequence, f.File)
	}
	return "alarm-" + shortHash([]byte(key.String())) + versionSuffix
}

// raiseAlarm leaves out what is wrong with a store, which shows there by itself.
// A store that refuses the alarm gets a note: the findings are what matters.
func (r *run) raiseAlarm(ctx context.Context) {
	a := alarm{origin: r.Trust.Origin, first: r.Trust.FirstDigest, time: r.Now()}
	for _, f := range r.report.Journal.Findings {
		if f.Cause != verify.BadCheckpoint && f.Cause != verify.BadStore && len(a.findings) < maxAlarmFindings {
			a.findings = append(a.findings, f)
		}
	}
	if len(a.findings) == 0 || r.Signer == nil {
		return
	}
	signed, signErr := r.Signer.SignText(ctx, a.text())
	forEach(r.shipments, func(s *shipment) {
		if !s.complete || errors.Is(s.err, ErrNoHistory) {
			return
		}
		name := s.path(alarmsDir, a.name())
		if s.alarmErr = signErr; signErr == nil {
			_, s.alarmErr = s.add(ctx, name, signed)
		}
		if s.alarmErr == nil {
			s.report.Alarm = name
		}
	})
}
