package sshaction

import "testing"

func TestAProgramIsNeverAnAssignmentOrAKeyword(t *testing.T) {
	const want = "'A=b' c=d; 'time' if"
	if got := quoteCommand([]string{"A=b", "c=d"}) + "; " + quoteCommand([]string{"time", "if"}); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
