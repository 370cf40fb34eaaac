package timeline

// maxQueuedBytes bounds the rows that wait behind an unfinished one.
// Logs that are read together share it, down to minQueuedBytes each.
const (
	maxQueuedBytes = 24 << 20
	minQueuedBytes = 2 << 20
)

// rowBytes is about what a row and its operation weigh without their events.
const rowBytes = 512

// Bytes estimates the memory that the row holds.
func (r *Row) Bytes() int { return rowBytes + r.weight }

// A place is where a row stands in a queue. It is vacant once the row has moved.
type place struct {
	row      *Row
	sequence uint64
}

// A queue releases rows in the order of their places, once they are whole.
type queue struct {
	places []place
	bytes  int
	// limit is the weight at which the first row stops holding up the others.
	limit int
	emit  func(*Row) error
	err   error
}

func (q *queue) add(r *Row) {
	r.queued = true
	q.places = append(q.places, place{r, r.Sequence})
	q.bytes += r.Bytes()
}

// remove takes a row out. It may be added again under a later sequence.
func (q *queue) remove(r *Row) {
	if r.queued {
		r.queued = false
		q.bytes -= r.Bytes()
	}
}

// grow notes that a row holds more memory.
func (q *queue) grow(r *Row, bytes int) {
	if r.weight += bytes; r.queued {
		q.bytes += bytes
	}
}

// complete notes that a row waits no longer.
func (q *queue) complete(r *Row) {
	if r.waiting = false; !r.queued {
		q.add(r)
	}
}

// release emits the rows that are due.
func (q *queue) release() error {
	for q.err == nil && len(q.places) > 0 {
		r := q.places[0].row
		vacant := q.places[0].sequence != r.Sequence
		if !vacant && r.waiting && q.bytes <= q.limit {
			break
		}
		q.places[0] = place{}
		q.places = q.places[1:]
		if vacant {
			continue
		}
		q.remove(r)
		if !r.waiting {
			q.err = q.emit(r)
		}
	}
	return q.err
}
