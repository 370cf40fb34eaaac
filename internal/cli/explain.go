package cli

// Explain returns an error's message and its hint as one line, for a place that
// has no room for two.
func Explain(err error) string {
	if hint := hintOf(err); hint != "" {
		return err.Error() + "; " + hint
	}
	return err.Error()
}
