package chain

// A Key is the payload of a key record, which opens a key for events.
type Key struct {
	// Session is the session whose events use the key, or empty for events
	// outside any session.
	Session string
	// Wrapped is the key, encrypted to those who may read the events.
	Wrapped []byte
}

// ParseKey decodes a key record. Wrapped points into r.
func ParseKey(r Record) (Key, error) {
	d := decoder{rest: r.Payload()}
	k := Key{Session: d.text()}
	k.Wrapped = d.bytes(len(d.rest))
	return k, d.finish(r, KindKey, true)
}

// An OpenKey is a key that has no key-close record yet.
type OpenKey struct {
	Sequence uint64 // of its key record
	Count    uint32 // events under it so far
}
