package procid

import "strings"

// splitCommand splits arguments that each end in a zero byte, and marks a list
// that it had to cut short.
func splitCommand(raw []byte) []string {
	text := strings.TrimSuffix(string(raw[:min(len(raw), maxCommandBytes)]), "\x00")
	// A process that sets its title pads the rest with zeros.
	if strings.HasSuffix(text, "\x00\x00") {
		text = strings.TrimRight(text, "\x00")
	} else if len(raw) > maxCommandBytes {
		text += "\x00[more arguments left out]"
	}
	if text == "" {
		return nil
	}
	return strings.Split(strings.ToValidUTF8(text, "\uFFFD"), "\x00")
}
