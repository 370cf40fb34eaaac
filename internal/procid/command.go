package procid

import "strings"

// splitCommand splits arguments that each end in a zero byte, and marks a list
// that it had to cut short.
func splitCommand(raw []byte) []string {
	text := strings.TrimRight(string(raw[:min(len(raw), maxCommandBytes)]), "\x00")
	if text == "" {
		return nil
	}
	if len(raw) > maxCommandBytes {
		text += "\x00[more arguments left out]"
	}
	return strings.Split(strings.ToValidUTF8(text, "\uFFFD"), "\x00")
}
