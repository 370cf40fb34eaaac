package chain

// An Adoption is what a writer records when the one before it did not shut
// down cleanly.
type Adoption struct {
	// HeadSize is the size of the head that the writer found. It adopted the
	// records between that and this one, for which nothing vouches.
	HeadSize uint64
	// RestBytes and RestHash describe the unfinished bytes that it moved out
	// of the journal: those of sessions, then those of actions.
	RestBytes uint64
	RestHash  Digest
}

func (a Adoption) encode() []byte {
	return append(be.AppendUint64(be.AppendUint64(nil, a.HeadSize), a.RestBytes), a.RestHash[:]...)
}

// ParseAdoption decodes an adoption record.
func ParseAdoption(r Record) (Adoption, error) {
	d := decoder{rest: r.Payload()}
	a := Adoption{HeadSize: d.uint64(), RestBytes: d.uint64(), RestHash: d.digest()}
	return a, d.finish(r, KindAdoption, a.HeadSize >= 1 && a.HeadSize < r.Sequence())
}
