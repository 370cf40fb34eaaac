package share

import (
	"os"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/script"
	"github.com/spoor-audit/spoor/verify"
)

func TestRecordsOfAnotherLogAreNotShared(t *testing.T) {
	own, other := script.WriteDay(t), script.WriteDay(t)
	var identities []age.Identity
	for _, day := range []*script.Day{own, other} {
		f := must.Get(os.Open(day.Identity))
		defer f.Close()
		identities = append(identities, must.Get(age.ParseIdentities(f))...)
	}
	c := Collect(Scope{}, identities)
	for _, day := range []*script.Day{own, other} {
		must.Get(verify.Journal(t.Context(), os.DirFS(day.Home.Journal()), verify.Options{Visit: c.Visit}))
	}
	if _, s := c.Finish(); s.Sessions != 3 {
		t.Errorf("got %+v, want the first log's three sessions", s)
	}
}
