package verify_test

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/forge"
	"github.com/spoor-audit/spoor/verify"
)

var (
	sample = sync.OnceValue(forge.NewSample)
	cases  = sync.OnceValue(forge.Cases)
)

type failer interface {
	Helper()
	Fatalf(string, ...any)
}

func check(t failer, log *forge.Log, opts verify.Options) *verify.Result {
	t.Helper()
	result, err := verify.Journal(context.Background(), log.FS(), opts)
	if err != nil {
		t.Fatalf("no verdict: %v", err)
	}
	return result
}

func TestNamedCases(t *testing.T) {
	for _, c := range cases() {
		t.Run(c.Name, func(t *testing.T) {
			if c.NoVerdict {
				_, err := verify.Journal(t.Context(), c.Log.FS(), c.Options)
				if _, newer := errors.AsType[*chain.VersionError](err); !newer {
					t.Fatalf("got %v", err)
				}
				return
			}
			result := check(t, c.Log, c.Options)
			if c.Cause == "" {
				if !result.Valid() {
					t.Fatalf("false alarm: %+v", result.Findings)
				}
				return
			}
			if result.Valid() {
				t.Fatal("valid")
			}
			f := result.Findings[0]
			if f.Cause != c.Cause || f.Sequence != c.Sequence || c.Through != 0 && f.Through != c.Through || f.Cause.Meaning() == "" {
				t.Errorf("want %s at %d to %d, got %+v", c.Cause, c.Sequence, c.Through, result.Findings)
			}
			// These three can leave every record as it was written.
			intact := f.Cause == verify.Inserted || f.Cause == verify.BadHeader || f.Cause == verify.Reordered
			if !intact && result.IsProven(f.Sequence) {
				t.Errorf("%d is both broken and proven: %v", f.Sequence, result.Proven)
			}
		})
	}
}

func TestResultsDoNotDependOnCores(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, c := range cases() {
		if c.NoVerdict {
			continue
		}
		runtime.GOMAXPROCS(1)
		one := check(t, c.Log, c.Options)
		runtime.GOMAXPROCS(8)
		if many := check(t, c.Log, c.Options); !reflect.DeepEqual(one, many) {
			t.Errorf("%s: %+v on one core, %+v on eight", c.Name, one, many)
		}
	}
}

// skipIfShort spares the race detector thousands of runs of the same code.
func skipIfShort(t *testing.T) {
	if testing.Short() {
		t.Skip("exhaustive")
	}
}

// eachFile runs a sweep over each file of a closed and of a live journal.
func eachFile(t *testing.T, sweep func(t *testing.T, log *forge.Log, file string, places []forge.Place)) {
	skipIfShort(t)
	closed, live := sample().Final, sample().Live
	for _, file := range slices.Sorted(maps.Keys(closed.Files)) {
		for name, log := range map[string]*forge.Log{"closed": closed, "live": live} {
			if name == "live" && slices.Equal(live.Files[file], closed.Files[file]) && file != chain.HeadPath && !inHeadPair(live, file) {
				continue
			}
			t.Run(name+"/"+file, func(t *testing.T) {
				t.Parallel()
				sweep(t, log, file, slices.DeleteFunc(log.Places(), func(p forge.Place) bool { return p.File() != file }))
			})
		}
	}
}

func inHeadPair(log *forge.Log, file string) bool {
	pair := log.Head().Pair
	return file == pair.ID(chain.Sessions).Path() || file == pair.ID(chain.Actions).Path()
}

func TestFlipEachByte(t *testing.T) {
	eachFile(t, func(t *testing.T, log *forge.Log, file string, places []forge.Place) {
		for offset := range log.Files[file] {
			damaged := log.Clone()
			damaged.Flip(file, offset, 1<<(offset%8))
			result := check(t, damaged, verify.Options{})

			want := verify.Finding{Cause: verify.BadHeader, File: file}
			if file == chain.HeadPath {
				want.Cause = verify.BadHead
			}
			for _, p := range places {
				if p.Offset <= offset && offset < p.End() {
					want = verify.Finding{Cause: verify.Modified, Sequence: p.Sequence(), Through: p.Sequence(), File: file, Offset: int64(p.Offset)}
				}
			}
			if len(result.Findings) != 1 {
				t.Fatalf("byte %d: want only %+v, got %+v", offset, want, result.Findings)
			}
			got := result.Findings[0]
			if got.Detail = ""; want.Sequence == 0 {
				got.Sequence, got.Through = 0, 0
			}
			if got != want || result.IsProven(want.Sequence) {
				t.Fatalf("byte %d: want %+v, got %+v, proven %v", offset, want, got, result.Proven)
			}
		}
	})
}

func TestCutAtEachLength(t *testing.T) {
	eachFile(t, func(t *testing.T, log *forge.Log, file string, places []forge.Place) {
		for length := range log.Files[file] {
			damaged := log.Clone()
			damaged.Cut(file, length)
			result := check(t, damaged, verify.Options{})
			if result.Valid() {
				t.Fatalf("valid at length %d", length)
			}
			if lost := slices.IndexFunc(places, func(p forge.Place) bool { return p.End() > length }); lost >= 0 {
				if f := result.Findings[0]; f.Sequence != places[lost].Sequence() || f.File != file || f.Cause != verify.Truncated && f.Cause != verify.Missing {
					t.Fatalf("length %d: want record %d lost, got %+v", length, places[lost].Sequence(), result.Findings)
				}
			}
		}
	})
}

func TestFindsFootingAfterDamage(t *testing.T) {
	log := sample().Final.Clone()
	size := log.Size()
	changed, removed, headerHit := log.At(4), log.At(23), log.At(35)
	log.Flip(changed.File(), changed.Offset+chain.HeaderBytes, 1)
	log.Replace(removed)
	log.Flip(headerHit.File(), headerHit.Offset+2, 1)

	result := check(t, log, verify.Options{})
	var got []uint64
	for _, f := range result.Findings {
		got = append(got, f.Sequence)
	}
	// Record 24 cannot be checked without the digest of 23, and 19 to 22 have
	// lost their link to the seal at 32.
	proven := []verify.Range{{From: 1, Through: 3}, {From: 5, Through: 18}, {From: 25, Through: 34}, {From: 36, Through: size}}
	if !slices.Equal(got, []uint64{4, 23, 35}) || !slices.Equal(result.Proven, proven) || result.Records != size-2 {
		t.Errorf("findings %+v, proven %v, %d records", result.Findings, result.Proven, result.Records)
	}
}

func TestEveryRemovedFileIsNamed(t *testing.T) {
	log := sample().Final.Clone()
	var want, got []string
	for _, first := range []uint64{17, 33} {
		for _, j := range chain.Journals {
			want = append(want, chain.SegmentID{Journal: j, First: first}.Path())
			delete(log.Files, want[len(want)-1])
		}
	}
	for _, f := range check(t, log, verify.Options{}).Findings {
		got = append(got, f.File)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

// The limit that the docs state: today's key can rewrite what no seal covers.
func TestTodaysKeyRewritesOnlyUnsealedRecords(t *testing.T) {
	live := sample().Live
	for _, p := range live.Places() {
		if !p.Kind().IsEvent() {
			continue
		}
		log := live.Clone()
		log.Flip(p.File(), p.Offset+chain.HeaderBytes, 1)
		log.Rebuild(p.Sequence(), nil)
		result := check(t, log, verify.Options{})
		if sealed := p.Sequence() < live.Head().Pair.First; result.Valid() == sealed {
			t.Fatalf("record %d, sealed %v: %+v", p.Sequence(), sealed, result.Findings)
		} else if f := result.Findings; sealed && (f[0].Cause != verify.Rewritten || f[0].Sequence > p.Sequence() || f[0].Through < p.Sequence()) {
			t.Fatalf("record %d is outside %+v", p.Sequence(), f[0])
		}
	}
}
