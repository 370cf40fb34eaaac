package synth

import "testing"

func BenchmarkWrite(b *testing.B) {
	if _, err := Write(b.TempDir(), Options{Records: b.N}); err != nil {
		b.Fatal(err)
	}
}
