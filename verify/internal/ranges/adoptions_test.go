package ranges

import (
	"slices"
	"testing"
)

func TestAdoptions(t *testing.T) {
	type record struct{ sequence, headSize, lastSeal uint64 }
	for name, c := range map[string]struct {
		records []record
		vouched uint64
		want    []Range
	}{
		"a true one":                     {[]record{{20, 15, 10}}, 30, []Range{{16, 19}}},
		"one after a seal past the head": {[]record{{20, 15, 19}}, 30, nil},
		"one that reaches past a seal":   {[]record{{20, 1, 10}}, 30, []Range{{11, 19}}},
		"one past the head":              {[]record{{20, 1, 10}}, 19, nil},
		"a forged one, adopted":          {[]record{{16, 1, 10}, {20, 15, 10}}, 30, []Range{{16, 19}}},
		"a forged one hides no true one": {[]record{{14, 11, 10}, {16, 1, 10}, {20, 15, 10}}, 30, []Range{{12, 13}, {16, 19}}},
		"two crashes":                    {[]record{{20, 15, 10}, {31, 1, 25}, {32, 30, 25}}, 40, []Range{{16, 19}, {31, 31}}},
	} {
		var a Adoptions
		for _, r := range c.records {
			a.Add(r.sequence, r.headSize, r.lastSeal)
		}
		if got := a.Ranges(c.vouched); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestFloodOfAdoptionsStaysAdopted(t *testing.T) {
	const head, end = 20, 3 * Max
	var a Adoptions
	for sequence := uint64(head + 1); sequence < end; sequence++ {
		a.Add(sequence, sequence-1, 10)
	}
	a.Add(end, head, 10)
	if got := a.Ranges(end); len(a.claims) > Max || !slices.Equal(got, []Range{{head + 1, end - 1}}) {
		t.Errorf("got %v from %d claims", got, len(a.claims))
	}
}
