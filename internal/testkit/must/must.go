// Package must ends a test at a step that has to work for the test to mean anything.
package must

// A Failer is a *testing.T, a *testing.B or a property test's T.
type Failer interface {
	Helper()
	Fatal(args ...any)
}

// OK fails the test if there is an error.
func OK(t Failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Do is [OK] for code that has no test at hand. It panics.
func Do(err error) {
	if err != nil {
		panic(err)
	}
}

// Get returns the value of a call that also returns an error, and panics on the error.
func Get[T any](value T, err error) T {
	Do(err)
	return value
}
