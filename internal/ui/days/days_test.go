package days

import "testing"

func TestDays(t *testing.T) {
	for text, want := range map[string]string{
		"30d": "30d", "1D12H\n": "1d12h", "36h": "1d12h", "90m": "1h30m", "10m": "10m", "1.5s": "1.5s",
		"": "", "0": "", "0d": "", "-1h": "", "1d-1h": "", "30": "", "d": "", "1y": "", "36501d": "", "36500d2562047h": "",
	} {
		var d Duration
		if err := d.Set(text); d.String() != want || (err == nil) != (want != "") {
			t.Errorf("%q gave %q, %v; want %q", text, d.String(), err, want)
		}
	}
}
