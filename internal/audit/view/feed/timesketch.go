package feed

import "github.com/spoor-audit/spoor/internal/audit/timeline"

// Timesketch returns what a line for Timesketch is encoded from.
func Timesketch(e Event) any {
	when := e.when()
	return struct {
		Message     string `json:"message"`
		Datetime    string `json:"datetime"`
		Timestamp   int64  `json:"timestamp"`
		Description string `json:"timestamp_desc"`
		DataType    string `json:"data_type"`
		fields
	}{
		// Its importer wants one layout for all the lines of a file.
		e.Message, when.Format("2006-01-02T15:04:05.000000-07:00"), when.UnixMicro(), timeMeaning(e), "spoor:event", e.fields(),
	}
}

func timeMeaning(e Event) string {
	switch op := e.Operation; {
	case e.Type == timeline.TypeDamage:
		return "Damage Found"
	case e.Type == timeline.TypeSession:
		return "Session Started"
	case op != nil && op.Sent != nil:
		return "Request Sent"
	case op != nil:
		return "Request Recorded"
	}
	return "Event Recorded"
}
