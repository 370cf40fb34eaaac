// Package storetest holds the suite that every store must pass, and an S3
// server for tests that has the faults of real ones.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"
	"testing"

	"github.com/spoor-audit/spoor/export"
)

// Conformance checks what [export.Store] promises. Each call of open must give
// an empty store. The paging test adds that many objects.
func Conformance(t *testing.T, many int, open func(*testing.T) export.Store) {
	for name, test := range map[string]func(*testing.T, export.Store){
		"empty":      testEmpty,
		"round trip": testRoundTrip,
		"only adds":  testOnlyAdds,
		"folders":    testFolders,
		"odd names":  testOddNames,
		"racing":     testRacing,
		"cancelled":  testCancelled,
		"paging":     func(t *testing.T, s export.Store) { testPaging(t, s, many) },
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

// Add stores an object or fails the test.
func Add(t testing.TB, s export.Store, name string, content []byte) {
	t.Helper()
	if err := s.Add(t.Context(), name, content); err != nil {
		t.Fatal(err)
	}
}

// List returns a whole listing or fails the test.
func List(t testing.TB, s export.Store, dir string) (objects []export.Object) {
	t.Helper()
	for o, err := range s.List(t.Context(), dir) {
		if err != nil {
			t.Fatal(err)
		}
		objects = append(objects, o)
	}
	return objects
}

func names(objects []export.Object, folders bool) (found []string) {
	for _, o := range objects {
		if o.Folder == folders {
			found = append(found, o.Name)
		}
	}
	return found
}

func expectContent(t *testing.T, s export.Store, o export.Object, limit int, want []byte) {
	t.Helper()
	if got, err := s.Get(t.Context(), o.Name, o.Version, limit); err != nil || !bytes.Equal(got, want) {
		t.Errorf("Get(%q, limit %d) = %d bytes, %v; want %d bytes", o.Name, limit, len(got), err, len(want))
	}
}

func testEmpty(t *testing.T, s export.Store) {
	if found := append(List(t, s, "."), List(t, s, "a/b")...); len(found) > 0 {
		t.Errorf("an empty store lists %v", found)
	}
	if _, err := s.Get(t.Context(), "a/b/c", "", 10); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("Get of an absent object: %v", err)
	}
}

func testRoundTrip(t *testing.T, s export.Store) {
	for _, size := range []int{0, 1, 4<<20 + 1} {
		dir, content := fmt.Sprint("log/", size), bytes.Repeat([]byte("\x00\r\n\xff."), size)[:size]
		Add(t, s, dir+"/object", content)
		listed := List(t, s, dir)
		if len(listed) != 1 || listed[0].Name != dir+"/object" || listed[0].Stored.IsZero() || listed[0].Superseded || listed[0].DeleteMarker {
			t.Fatalf("listed %+v", listed)
		}
		expectContent(t, s, listed[0], size+1, content)
		expectContent(t, s, export.Object{Name: listed[0].Name}, size/2, content[:size/2])
	}
}

func testOnlyAdds(t *testing.T, s export.Store) {
	Add(t, s, "log/ab", []byte("longer name"))
	Add(t, s, "log/a", []byte("first"))
	if err := s.Add(t.Context(), "log/a", []byte("second")); !errors.Is(err, fs.ErrExist) {
		t.Errorf("adding a name again: %v", err)
	}
	expectContent(t, s, export.Object{Name: "log/a"}, 100, []byte("first"))
	if listed := List(t, s, "log"); len(listed) != 2 {
		t.Errorf("listed %+v", listed)
	}
}

func testFolders(t *testing.T, s export.Store) {
	for _, name := range []string{"a/x/1", "a/x/2", "a/y/1", "a/z", "ab/x/1", "top"} {
		Add(t, s, name, []byte(name))
	}
	for dir, want := range map[string][2][]string{".": {{"a", "ab"}, {"top"}}, "a": {{"a/x", "a/y"}, {"a/z"}}, "a/x": {nil, {"a/x/1", "a/x/2"}}} {
		listed := List(t, s, dir)
		if !slices.Equal(slices.Sorted(slices.Values(names(listed, true))), want[0]) || !slices.Equal(names(listed, false), want[1]) {
			t.Errorf("%s lists %+v, want %v", dir, listed, want)
		}
	}
}

func testOddNames(t *testing.T, s export.Store) {
	want := []string{"log/a b", "log/a%41", "log/a&b=c", "log/a+b", "log/a~1.v1", "log/é"}
	for _, name := range want {
		Add(t, s, name, []byte(name))
	}
	listed := List(t, s, "log")
	if !slices.Equal(names(listed, false), want) {
		t.Fatalf("listed %q, want %q", names(listed, false), want)
	}
	for _, o := range listed {
		expectContent(t, s, o, 100, []byte(o.Name))
	}
}

// testRacing allows several winners, since some servers ignore If-None-Match.
func testRacing(t *testing.T, s export.Store) {
	errs := make([]error, 8)
	content := func(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 50_000) }
	var racing sync.WaitGroup
	for i := range errs {
		racing.Go(func() { errs[i] = s.Add(t.Context(), "log/raced", content(i)) })
	}
	racing.Wait()
	for _, err := range errs {
		if err != nil && !errors.Is(err, fs.ErrExist) {
			t.Error(err)
		}
	}
	got, err := s.Get(t.Context(), "log/raced", "", 100_000)
	if err != nil || len(got) == 0 || !bytes.Equal(got, content(int(got[0]))) || errs[got[0]] != nil {
		t.Errorf("the object is not a winner's: %d bytes, %v, %v", len(got), err, errs)
	}
}

func testCancelled(t *testing.T, s export.Store) {
	Add(t, s, "log/a", nil)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	var last error
	for _, err := range s.List(ctx, "log") {
		last = err
	}
	if !errors.Is(last, context.Canceled) {
		t.Errorf("a cancelled listing ended in %v, so it would pass for a whole one", last)
	}
}

func testPaging(t *testing.T, s export.Store, many int) {
	want, errs := make([]string, many), make([]error, many)
	var adding sync.WaitGroup
	for worker := range 8 {
		adding.Go(func() {
			for i := worker; i < many; i += 8 {
				want[i] = fmt.Sprintf("log/%05d", i)
				errs[i] = s.Add(t.Context(), want[i], []byte{1})
			}
		})
	}
	adding.Wait()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
	if got := names(List(t, s, "log"), false); !slices.Equal(got, want) {
		t.Errorf("listed %d objects, want %d in order", len(got), many)
	}
	seen := 0
	for range s.List(t.Context(), "log") {
		if seen++; seen == 2 {
			break // an iterator that went on would panic
		}
	}
}
