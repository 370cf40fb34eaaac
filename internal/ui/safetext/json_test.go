package safetext

import (
	"bytes"
	"testing"
)

func TestSafeJSON(t *testing.T) {
	var out bytes.Buffer
	if err := WriteJSON(&out, "é\u009b\u202e\x7f\U000e0041"); err != nil || out.String() != `"é\u009b\u202e\u007f\udb40\udc41"`+"\n" {
		t.Errorf("got %q, %v", out.String(), err)
	}
}
