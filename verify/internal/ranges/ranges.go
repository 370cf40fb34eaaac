// Package ranges keeps lists of sequences in bounded memory.
package ranges

// Max bounds the length of a list.
const Max = 1 << 16

// A Range is the sequences From to Through, both included.
type Range struct{ From, Through uint64 }

// Extend adds r, which starts no earlier than the last range, to a list. When
// the list is full, widen says whether to err by covering too much or too little.
func Extend(list []Range, r Range, widen bool) []Range {
	n := len(list)
	switch {
	case r.From > r.Through:
	case n > 0 && (r.From <= list[n-1].Through+1 || n == Max && widen):
		list[n-1] = Range{min(r.From, list[n-1].From), max(r.Through, list[n-1].Through)}
	case n < Max:
		list = append(list, r)
	}
	return list
}
