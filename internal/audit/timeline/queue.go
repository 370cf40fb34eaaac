package timeline

// maxQueuedBytes bounds the rows that wait behind an unfinished one.
const maxQueuedBytes = 24 << 20

// rowBytes is about what a row and its operation weigh without their events.
const rowBytes = 512

// Bytes estimates the memory that the row holds.
func (r *Row) Bytes() int { return rowBytes + r.weight }

// A queue releases rows in the order in which they began, once they are whole.
type queue struct {
	rows  []*Row
	bytes int
	// limit is the weight at which the first row stops holding up the others.
	limit int
	emit  func(*Row) error
	err   error
}

func (q *queue) add(r *Row) {
	r.queued = true
	q.rows = append(q.rows, r)
	q.bytes += r.Bytes()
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
	for q.err == nil && len(q.rows) > 0 && (!q.rows[0].waiting || q.bytes > q.limit) {
		r := q.rows[0]
		q.rows[0], q.rows = nil, q.rows[1:]
		r.queued, q.bytes = false, q.bytes-r.Bytes()
		if !r.waiting {
			q.err = q.emit(r)
		}
	}
	return q.err
}
