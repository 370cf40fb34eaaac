package timeline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/verify"
)

// A Record is one record in full.
type Record struct {
	Sequence  uint64    `json:"sequence"`
	Time      time.Time `json:"time"`
	Journal   string    `json:"journal"`
	Kind      string    `json:"kind"`
	File      string    `json:"file,omitempty"` // a bundle has none
	Offset    int64     `json:"offset"`
	Length    int       `json:"length"`
	Digest    string    `json:"digest"`
	SessionID string    `json:"session_id"`
	Mark
	// Event is as it was recorded, with any fields of a newer version.
	Event json.RawMessage `json:"event,omitempty"`
	// Note describes a record that holds no event.
	Note string `json:"note,omitempty"`

	source     evidence.Source
	bytes, key chain.Record
}

// Find verifies the journal and returns the records with these sequences, not
// yet decrypted. If one is absent it returns the verdict along with the error.
func Find(ctx context.Context, request evidence.Request, sequences []uint64) ([]*Record, *evidence.Verdict, error) {
	var found []*Record
	keys := map[uint64]chain.Record{}
	request.Visit = func(e *verify.Entry) error {
		r := e.Record
		if r.Kind() == chain.KindKey {
			keys[r.Sequence()] = bytes.Clone(r)
		}
		if slices.Contains(sequences, r.Sequence()) {
			found = append(found, newRecord(request.Source, e, keys[r.Key()]))
		}
		if r.Kind() == chain.KindKeyClose {
			delete(keys, r.Key())
		}
		return nil
	}
	verdict, err := evidence.Check(ctx, request)
	if err != nil {
		return nil, nil, err
	}
	for _, r := range found {
		r.Mark = newMarker(verdict).mark(r.Sequence)
	}
	for _, sequence := range sequences {
		if !slices.ContainsFunc(found, func(r *Record) bool { return r.Sequence == sequence }) {
			return nil, verdict, hint.With(exit.Usagef("there is no record %d in %s", sequence, request.Source.Path),
				"'sp audit timeline' gives each row's sequence")
		}
	}
	return found, verdict, nil
}

func newRecord(source evidence.Source, e *verify.Entry, key chain.Record) *Record {
	b := chain.Record(bytes.Clone(e.Record))
	r := &Record{
		Sequence: b.Sequence(), Time: timeOf(b.Time()), Journal: e.Segment.Journal.String(), Kind: b.Kind().String(),
		Offset: e.Offset, Length: len(b), Digest: b.Digest().String(), Note: describeClear(b), source: source, bytes: b, key: key,
	}
	if !source.Bundle {
		r.File = e.Segment.Path()
	}
	if key == nil {
		key = b
	}
	if k, err := chain.ParseKey(key); err == nil {
		r.SessionID = k.Session
	}
	return r
}

func describeClear(r chain.Record) string {
	if r.Kind().IsEvent() {
		return ""
	} else if err := r.Validate(); err != nil {
		return err.Error()
	}
	switch h := r.Header(); h.Kind {
	case chain.KindOrigin:
		origin, _ := chain.ParseOrigin(r) // Validate has parsed it
		return join(", ", "begins the log "+origin.Name, prefixed("which succeeds ", origin.Predecessor))
	case chain.KindAdoption:
		adoption, _ := chain.ParseAdoption(r)
		return describeAdoption(adoption, h.Sequence)
	case chain.KindKey:
		return "opens a key, which is encrypted to the audit recipients"
	case chain.KindKeyClose:
		return fmt.Sprintf("closes the key of record %d after %s", h.Key, Count(int(h.Count), "event"))
	case chain.KindSeal:
		return "signs all records before it, and names the next seal key"
	}
	return "begins a pair of segments"
}

// Encrypted reports whether the record needs [Record.Decrypt].
func (r *Record) Encrypted() bool { return r.bytes.Kind().IsEvent() }

// Decrypt fills in the event, if the record has one.
func (r *Record) Decrypt(ctx context.Context, identities []age.Identity) error {
	if !r.Encrypted() {
		return nil
	}
	decoder, err := newDecoder(ctx, r.source, identities)
	if err != nil {
		return err
	}
	if r.key != nil {
		decoder.Observe(r.key)
	}
	r.Event, err = decoder.Observe(r.bytes).JSON(r.bytes)
	if errors.Is(err, event.ErrNotForIdentity) {
		return wrongIdentity(fmt.Sprintf("it does not open record %d", r.Sequence))
	} else if err != nil {
		return fmt.Errorf("record %d: %w", r.Sequence, err)
	}
	return nil
}

// Facts describes the record, with its time in the given zone.
func (r *Record) Facts(zone *time.Location) Facts {
	var f Facts
	f.add("sequence", strconv.FormatUint(r.Sequence, 10))
	f.add("time", r.Time.In(zone).Format("2006-01-02 15:04:05.000 MST"))
	f.add("proof", r.Word()+": "+Meanings[r.Word()])
	f.add("kind", r.Kind)
	if r.File != "" {
		f.add("location", fmt.Sprintf("%s, byte %d, %d bytes", r.File, r.Offset, r.Length))
	}
	f.add("digest", r.Digest)
	f.add("session", r.SessionID)
	f.add("note", r.Note)
	var e event.Event
	if json.Unmarshal(r.Event, &e) == nil {
		f.add("type", string(e.Type))
		f.event(&e)
	}
	return f
}

// RecordCSVHeader names the fields of [Record.CSV].
var RecordCSVHeader = []string{"sequence", "time", "journal", "kind", "file", "offset", "length", "digest", "session_id", "proof", "covered", "event", "note"}

// CSV returns the record's fields.
func (r *Record) CSV() []string {
	return []string{
		compact(r.Sequence), stamp(r.Time), r.Journal, r.Kind, r.File, compact(r.Offset), compact(r.Length), r.Digest,
		r.SessionID, string(r.Proof), optional(r.Covered, strconv.FormatBool), string(r.Event), r.Note,
	}
}

// Sequences returns the records of the one operation that the filter names.
func (l *Log) Sequences(ctx context.Context, identities []age.Identity) ([]uint64, error) {
	records := map[string][]uint64{}
	_, err := l.Read(ctx, identities, func(r *Row) error {
		if op := r.Operation; op != nil {
			records[op.ID] = append(records[op.ID], op.Records...)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	id, err := only("operation", l.query.Filter.Operation, slices.Sorted(maps.Keys(records)))
	return records[id], err
}
