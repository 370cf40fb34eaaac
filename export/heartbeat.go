package export

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
)

const (
	heartbeatTitle    = "spoor heartbeat v1"
	maxHeartbeatBytes = 4 << 10
)

// A heartbeat says that an export found a journal sound at some time.
type heartbeat struct {
	origin      string
	time        time.Time
	predecessor string
}

func (h heartbeat) text() string {
	text := fmt.Sprintf("%s\norigin %s\ntime %s\n", heartbeatTitle, h.origin, h.time.UTC().Format(time.RFC3339))
	if h.predecessor != "" {
		text += "predecessor " + h.predecessor + "\n"
	}
	return text
}

func parseHeartbeat(text string) (heartbeat, error) {
	fields := noteFields(text)
	when, err := time.Parse(time.RFC3339, fields.first("time"))
	h := heartbeat{fields.first("origin"), when, fields.first("predecessor")}
	if err != nil || chain.CheckOriginName(h.origin) != nil || h.text() != text {
		return heartbeat{}, errors.New("malformed heartbeat")
	}
	return h, nil
}

// heartbeatName is the same all through one hour of the clock.
func heartbeatName(t time.Time) string {
	hour := t.UTC().Truncate(time.Hour)
	return newestFirst(uint64(hour.Unix())) + hour.Format("-20060102T15Z") + versionSuffix
}

// addHeartbeat adds one unless this hour has one.
func (s logFolder) addHeartbeat(ctx context.Context, signer *checkpoint.Signer, h heartbeat) error {
	name := heartbeatName(h.time)
	for o, err := range s.listContent(ctx, heartbeatsDir) {
		if base := path.Base(o.Name); err != nil || base == name {
			return err
		} else if base > name {
			break
		}
	}
	signed, err := signer.SignText(ctx, h.text())
	if err == nil {
		_, err = s.add(ctx, s.path(heartbeatsDir, name), signed)
	}
	return err
}
