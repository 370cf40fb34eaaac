// Package unsettled remembers the writes that may have run, since the broker
// cannot read the journal. An agent that repeats one needs a person's yes.
package unsettled

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
)

// The file of unsettled writes is a header and then slots, all of one size
// that no disk tears. A slot is zero, or a tag and a zero-padded operation id.
const (
	unsettledFile    = "unsettled"
	unsettledHeader  = "spoor unsettled writes, version %d\n"
	unsettledVersion = 1
	slotBytes        = 64
)

// A List has a slot for each write, from before it is sent until its outcome is
// known and durable. What a crash leaves is therefore in doubt: it may have run.
type List struct {
	file *os.File

	mu     sync.Mutex
	slots  int64 // the header counts as one
	free   []int64
	doubts map[Tag][]*Mark
}

// A Mark is a slot in use.
type Mark struct {
	list      *List
	slot      int64
	tag       Tag
	operation string
	// repeats are the earlier marks that this write was allowed to repeat.
	repeats []*Mark
}

// Open reads the home's list, or starts one.
func Open(h home.Home) (*List, error) {
	path := h.Path(unsettledFile)
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data = make([]byte, slotBytes)
		copy(data, fmt.Sprintf(unsettledHeader, unsettledVersion))
		err = file.WriteStrict(path, data, 0o600)
	}
	if err != nil {
		return nil, err
	}
	u, err := parse(data)
	if err != nil {
		return nil, fmt.Errorf("%s %w", path, err)
	}
	u.file, err = os.OpenFile(path, os.O_WRONLY, 0)
	return u, err
}

func parse(data []byte) (*List, error) {
	var version int
	if len(data) >= slotBytes {
		_, _ = fmt.Sscanf(string(data[:slotBytes]), unsettledHeader, &version) // if not, version stays 0
	}
	if version > unsettledVersion {
		return nil, hint.With(fmt.Errorf("has version %d, and this program knows version %d", version, unsettledVersion), "upgrade Spoor")
	} else if version != unsettledVersion {
		return nil, hint.With(errors.New("is damaged"),
			"it lists the writes that may have run; check them with 'sp audit actions --state indeterminate', and then remove it")
	}
	// A part of a slot was never synced, so its request was never sent.
	u := &List{slots: int64(len(data) / slotBytes), doubts: map[Tag][]*Mark{}}
	for slot := int64(1); slot < u.slots; slot++ {
		content := data[slot*slotBytes:][:slotBytes]
		m := &Mark{list: u, slot: slot, tag: Tag(content), operation: string(bytes.TrimRight(content[len(Tag{}):], "\x00"))}
		if m.operation == "" {
			u.free = append(u.free, slot)
		} else {
			u.doubts[m.tag] = append(u.doubts[m.tag], m)
		}
	}
	return u, nil
}

// Close closes the file.
func (u *List) Close() error { return u.file.Close() }

// Doubt returns the id of an indeterminate write with this tag, if there is one.
func (u *List) Doubt(t Tag) string {
	u.mu.Lock()
	defer u.mu.Unlock()
	if marks := u.doubts[t]; len(marks) > 0 {
		return marks[len(marks)-1].operation
	}
	return ""
}

// AnyDoubt reports whether any write is indeterminate.
func (u *List) AnyDoubt() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.doubts) > 0
}

// Mark durably notes that a write is about to be sent, as a repeat of the
// indeterminate operation repeats if that is not empty. Settle the mark even if
// there is an error.
func (u *List) Mark(t Tag, operation, repeats string) (*Mark, error) {
	m := &Mark{list: u, tag: t, operation: operation}
	u.mu.Lock()
	if last := len(u.free) - 1; last >= 0 {
		m.slot = u.free[last]
		u.free = u.free[:last]
	} else {
		m.slot = u.slots
		u.slots++
	}
	named := slices.IndexFunc(u.doubts[t], func(earlier *Mark) bool { return earlier.operation == repeats })
	m.repeats = slices.Clone(u.doubts[t][:named+1])
	u.mu.Unlock()

	var content [slotBytes]byte
	copy(content[:], t[:])
	copy(content[len(t):], operation)
	_, err := u.file.WriteAt(content[:], m.slot*slotBytes)
	if err == nil {
		err = u.file.Sync()
	}
	if err == nil {
		err = u.checkInPlace()
	}
	if err != nil {
		err = fmt.Errorf("cannot note the write before sending it: %w", err)
	}
	return m, err
}

// checkInPlace sees that the next broker would read the file that this one writes.
func (u *List) checkInPlace() error {
	held, err := u.file.Stat()
	if err != nil {
		return err
	}
	if named, err := os.Stat(u.file.Name()); err != nil || !os.SameFile(held, named) {
		return fmt.Errorf("the home's file %s was deleted or replaced, so the broker must be restarted", unsettledFile)
	}
	return nil
}

// Settle takes a write's durable outcome. It does nothing to a nil mark.
func (m *Mark) Settle(state event.State) {
	if m == nil {
		return
	}
	u := m.list
	var done []*Mark
	u.mu.Lock()
	if state == event.StateIndeterminate {
		u.doubts[m.tag] = append(u.doubts[m.tag], m)
	} else {
		done = append(done, m)
	}
	// A repeat that never left changes nothing about the write before it.
	if state == event.StateCompleted || state == event.StateIndeterminate {
		for _, earlier := range m.repeats {
			if i := slices.Index(u.doubts[m.tag], earlier); i >= 0 {
				u.doubts[m.tag] = slices.Delete(u.doubts[m.tag], i, i+1)
				done = append(done, earlier)
			}
		}
	}
	m.repeats = nil
	if len(u.doubts[m.tag]) == 0 {
		delete(u.doubts, m.tag)
	}
	u.mu.Unlock()
	for _, d := range done {
		u.erase(d.slot)
	}
}

// erase needs no sync and no error: a mark that stays only costs a question.
func (u *List) erase(slot int64) {
	_, _ = u.file.WriteAt(make([]byte, slotBytes), slot*slotBytes)
	u.mu.Lock()
	defer u.mu.Unlock()
	u.free = append(u.free, slot)
}
