package verify

import (
	"cmp"
	"slices"
)

// maxRanges bounds the memory for a journal that is damaged all over.
const maxRanges = 1 << 16

// extend adds r, which starts no earlier than the last range, to a list. When
// the list is full, widen says whether to err by covering too much or too little.
func extend(list []Range, r Range, widen bool) []Range {
	n := len(list)
	switch {
	case r.From > r.Through:
	case n > 0 && (r.From <= list[n-1].Through+1 || n == maxRanges && widen):
		list[n-1] = Range{min(r.From, list[n-1].From), max(r.Through, list[n-1].Through)}
	case n < maxRanges:
		list = append(list, r)
	}
	return list
}

// merged sorts ranges and joins those that touch.
func merged(ranges []Range, widen bool) (list []Range) {
	slices.SortFunc(ranges, func(a, b Range) int { return cmp.Compare(a.From, b.From) })
	for _, r := range ranges {
		list = extend(list, r, widen)
	}
	return list
}

// subtract returns what is in ranges and not in holes. Both must be merged.
func subtract(ranges, holes []Range) (rest []Range) {
	for _, r := range ranges {
		for len(holes) > 0 && holes[0].From <= r.Through {
			if holes[0].From > r.From {
				rest = append(rest, Range{r.From, holes[0].From - 1})
			}
			if r.From = max(r.From, holes[0].Through+1); r.From > r.Through {
				break
			}
			holes = holes[1:]
		}
		if r.From <= r.Through {
			rest = append(rest, r)
		}
	}
	return rest
}
