package export_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func TestAPassIsFullOnceADay(t *testing.T) {
	m := newMachine(t, 50)
	_, store := newBucket(t)
	m.export(mirrored, store)
	opts := export.AuditOptions{Stores: []export.Store{store}, Trusts: []*checkpoint.Trust{m.trust}, Memory: t.TempDir()}
	for _, c := range []struct {
		hours int
		full  bool
	}{{0, true}, {23, false}, {25, true}, {26, false}, {24, true}} { // the last is a clock that was set back
		opts.Now = func() time.Time { return time.Now().Add(time.Duration(c.hours) * time.Hour) }
		logs, errs := export.Audit(t.Context(), opts)
		if l := logs[0]; errs[0] != nil || l.Err != nil || l.Full != c.full || l.Mirrored != m.size {
			t.Errorf("after %d hours: %+v, %v", c.hours, l, errs)
		}
	}
}

func TestAManifestOfPiecesThatNeverWereCostsLittle(t *testing.T) {
	m := newMachine(t, 20)
	server, store := newBucket(t)
	m.export(mirrored, store)
	name := server.Keys("/manifests/")[0]
	var text strings.Builder
	start, _, _ := strings.Cut(string(content(t, store, name)), "piece ")
	text.WriteString(start)
	for offset := range 5000 {
		fmt.Fprintf(&text, "piece 1 sessions %d 1 %064d\n", offset, 1)
	}
	other, otherStore := newBucket(t)
	copyObjects(t, other, server, "/checkpoints/")
	other.Put(name, must.Get(m.signer.SignText(t.Context(), text.String())))

	other.Requests()
	logs, _ := export.Audit(t.Context(), export.AuditOptions{Stores: []export.Store{otherStore}, Trusts: []*checkpoint.Trust{m.trust}})
	if count := other.Requests(); len(logs[0].Evidence) != 1 || logs[0].Evidence[0].Harm != export.Erased || count > 1500 {
		t.Errorf("after %d requests: %+v", count, logs[0])
	}
}
