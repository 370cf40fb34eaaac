package timeline

import (
	"context"
	"encoding/binary"
	"reflect"
	"runtime"
	"sync"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/event"
)

const (
	// maxWorkers is about as many as one assembler can keep up with.
	maxWorkers = 8
	// maxDecodedBytes is where a worker leaves the rest of a batch to be decoded
	// when its turn comes. Events can be far larger than their records.
	maxDecodedBytes = 1 << 20
)

// An item is a selected record, with its event if it has one.
type item struct {
	record chain.Record
	key    *event.Key
	event  *event.Event
	err    error
	weight int
	hits   []Hit
}

func (it *item) open(s search) {
	if !it.record.Kind().IsEvent() || it.event != nil || it.err != nil {
		return
	}
	it.err = it.key.Read(it.record, func(e *event.Event, text []byte) {
		it.event = e
		it.weight = weigh(reflect.ValueOf(e))
		if s != nil {
			it.hits = s.inEvent(it.record.Sequence(), text, e)
		}
	})
}

// weigh estimates the memory that v holds.
func weigh(v reflect.Value) (bytes int) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			return int(v.Type().Elem().Size()) + weigh(v.Elem())
		}
	case reflect.String:
		return v.Len()
	case reflect.Slice:
		bytes = v.Len() * int(v.Type().Elem().Size())
		for i := 0; v.Type().Elem().Kind() != reflect.Uint8 && i < v.Len(); i++ {
			bytes += weigh(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			bytes += weigh(v.Field(i))
		}
	}
	return bytes
}

type job struct {
	items []item
	done  chan struct{}
}

func newJob(decoder *event.Decoder, batch []byte, through uint64) *job {
	j := &job{done: make(chan struct{})}
	for len(batch) > 0 {
		r := chain.Record(batch[:binary.BigEndian.Uint32(batch)])
		if batch = batch[len(r):]; r.Sequence() <= through {
			j.items = append(j.items, item{record: r, key: decoder.Observe(r)})
		}
	}
	return j
}

func (j *job) run(s search) {
	defer close(j.done)
	for i, bytes := 0, 0; i < len(j.items) && bytes < maxDecodedBytes; i++ {
		j.items[i].open(s)
		bytes += j.items[i].weight
	}
}

// decode opens the selection's events in parallel, and passes all records up to
// a sequence to use, in order and on the calling goroutine.
func (l *Log) decode(ctx context.Context, decoder *event.Decoder, through uint64, use func(*item) error) error {
	workers := max(1, min(runtime.GOMAXPROCS(0), maxWorkers)/l.among)
	s := newSearch(l.query.Filter.Texts)
	todo, ordered := make(chan *job, 2*workers), make(chan *job, 2*workers)

	var group sync.WaitGroup
	defer group.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	var readErr error
	group.Go(func() {
		defer close(ordered)
		defer close(todo)
		readErr = l.replay(ctx, func(batch []byte) error {
			j := newJob(decoder, batch, through)
			select {
			case ordered <- j:
				todo <- j
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	})
	for range workers {
		group.Go(func() {
			for j := range todo {
				j.run(s)
			}
		})
	}
	for j := range ordered {
		<-j.done
		for i := range j.items {
			it := &j.items[i]
			it.open(s)
			if err := use(it); err != nil {
				return err
			}
			it.event = nil
		}
	}
	return readErr
}
