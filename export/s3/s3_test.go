package s3_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/s3"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
)

func TestMain(m *testing.M) {
	storetest.IsolateAWS()
	os.Exit(m.Run())
}

func open(t *testing.T, endpoint string, config s3.Config) export.Store {
	t.Helper()
	config.Bucket, config.Endpoint = storetest.Bucket, endpoint
	store, err := s3.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return store
}

type interceptor = func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc)

func intercepted(t *testing.T, intercept interceptor) *storetest.Server {
	server := storetest.NewServer(t)
	server.Inject(storetest.Faults{Intercept: intercept})
	return server
}

func listError(t *testing.T, store export.Store) (last error) {
	for _, err := range store.List(t.Context(), "log") {
		last = err
	}
	return last
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(hint.Explain(err), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

func TestConformance(t *testing.T) {
	for name, faults := range map[string]storetest.Faults{
		"sound":                    {},
		"ignores If-None-Match":    {IgnoreConditions: true, NoVersions: true, MaxKeys: 7},
		"refuses If-None-Match":    {RefuseConditions: true, MaxKeys: 7},
		"ignores ?versions":        {IgnoreVersions: true, MaxKeys: 7},
		"no marker":                {NoMarkers: true, MaxKeys: 1},
		"no token and no versions": {NoMarkers: true, NoVersions: true, MaxKeys: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			many := 30
			if faults.MaxKeys == 0 {
				many = 1100
			}
			storetest.Conformance(t, many, func(t *testing.T) export.Store {
				server := storetest.NewServer(t)
				server.Inject(faults)
				server.Put("some prefix-of-another/log/a", nil)
				return open(t, server.URL, s3.Config{Prefix: "/some prefix/"})
			})
		})
	}
}

// This server was written by others, so it shares no misreading with the client.
func TestConformanceWithAnotherFake(t *testing.T) {
	for _, versioning := range []gofakes3.VersioningStatus{gofakes3.VersioningNone, gofakes3.VersioningEnabled} {
		storetest.Conformance(t, 120, func(t *testing.T) export.Store {
			backend := s3mem.New()
			err := backend.CreateBucket(storetest.Bucket)
			if err = errors.Join(err, backend.SetVersioningConfiguration(storetest.Bucket, gofakes3.VersioningConfiguration{Status: versioning})); err != nil {
				t.Fatal(err)
			}
			server := httptest.NewServer(gofakes3.New(backend).Server())
			t.Cleanup(server.Close)
			return open(t, server.URL, s3.Config{})
		})
	}
}

func TestHiddenVersionsAreListedAcrossPages(t *testing.T) {
	for _, noMarkers := range []bool{false, true} {
		server := storetest.NewServer(t)
		server.Inject(storetest.Faults{MaxKeys: 2, NoMarkers: noMarkers})
		server.Put("log/", nil)
		for _, content := range []string{"1", "2", "3"} {
			server.Put("log/a\x01<", []byte(content))
		}
		server.Delete("log/a\x01<")
		store, got := server.Store(t), ""
		for _, o := range storetest.List(t, store, "log") {
			content, _ := store.Get(t.Context(), o.Name, o.Version, 10)
			got += fmt.Sprintf("%s/%t/%t ", content, o.DeleteMarker, o.Superseded)
		}
		if want := "/true/false 3/false/true 2/false/true 1/false/true "; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestUnfinishedListingIsAnError(t *testing.T) {
	const version = "<Version><Key>log/%s</Key></Version>"
	for want, pages := range map[string][]string{
		"no way to go on":   {"<ListVersionsResult><IsTruncated>true</IsTruncated></ListVersionsResult>"},
		"cut the listing":   {"<ListVersionsResult><IsTruncated>true</IsTruncated>" + fmt.Sprintf(version, "a") + "</ListVersionsResult>"},
		"not an S3 listing": {"<html>Please log in</html>"},
		"check the endpoint": {
			"<ListVersionsResult>" + fmt.Sprintf(version, "a") + strings.Repeat(" ", 9<<20) + "</ListVersionsResult>",
		},
		"out of order": {
			"<ListVersionsResult><IsTruncated>true</IsTruncated>" + fmt.Sprintf(version, "b") + "</ListVersionsResult>",
			"<ListVersionsResult>" + fmt.Sprintf(version, "a") + "</ListVersionsResult>",
		},
	} {
		var served atomic.Int32
		server := intercepted(t, func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
			fmt.Fprint(w, pages[min(int(served.Add(1)), len(pages))-1])
		})
		expectError(t, listError(t, server.Store(t)), want)
	}
}

func TestPassingFaultsAreRetried(t *testing.T) {
	for name, fault := range map[string]interceptor{
		"503":  func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) { storetest.Refuse(w, 503, "SlowDown") },
		"429":  func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) { w.WriteHeader(429) },
		"drop": func(http.ResponseWriter, *http.Request, http.HandlerFunc) { panic(http.ErrAbortHandler) },
		"short body": func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
			w.Header().Set("Content-Length", "7")
			fmt.Fprint(w, "con")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var count atomic.Int32
			server := intercepted(t, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
				if count.Add(1) <= 2 {
					fault(w, r, serve)
				} else {
					serve(w, r)
				}
			})
			server.Put("log/a", []byte("content"))
			if got, err := server.Store(t).Get(t.Context(), "log/a", "", 100); string(got) != "content" {
				t.Errorf("got %q, %v", got, err)
			}
		})
	}
}

func TestSilentServerTimesOut(t *testing.T) {
	t.Parallel()
	server := intercepted(t, func(_ http.ResponseWriter, r *http.Request, _ http.HandlerFunc) { <-r.Context().Done() })
	expectError(t, listError(t, open(t, server.URL, s3.Config{Timeout: 50 * time.Millisecond})), "did not answer in time")
}

func TestRetriedPutThatHadArrived(t *testing.T) {
	for _, status := range []int{http.StatusConflict, http.StatusPreconditionFailed} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			t.Parallel()
			var puts atomic.Int32
			server := intercepted(t, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
				switch {
				case r.Method != http.MethodPut:
					serve(w, r)
				case puts.Add(1) == 1:
					serve(httptest.NewRecorder(), r)
					panic(http.ErrAbortHandler)
				default:
					storetest.Refuse(w, status, "Refused")
				}
			})
			if err := server.Store(t).Add(t.Context(), "log/a", []byte("a")); !errors.Is(err, fs.ErrExist) || len(server.Keys("")) != 1 {
				t.Errorf("got %v, with keys %v", err, server.Keys(""))
			}
		})
	}
}

func TestConflictWithoutAnObjectIsAnError(t *testing.T) {
	t.Parallel()
	server := intercepted(t, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if r.Method == http.MethodPut {
			storetest.Refuse(w, http.StatusConflict, "OperationAborted")
		} else {
			serve(w, r)
		}
	})
	expectError(t, server.Store(t).Add(t.Context(), "log/a", nil), "409 OperationAborted")
}

func TestRefusalsAreNotRetriedOrFollowed(t *testing.T) {
	elsewhere := storetest.NewServer(t)
	for want, status := range map[string]int{"s3:ListBucketVersions": http.StatusForbidden, "redirects are not followed": http.StatusTemporaryRedirect} {
		server := intercepted(t, func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
			w.Header().Set("Location", elsewhere.URL)
			storetest.Refuse(w, status, "Refused\u202e")
		})
		err := listError(t, server.Store(t))
		expectError(t, err, want)
		expectError(t, err, `Refused\u202e`)
		if count := server.Requests(); count != 1 || elsewhere.Requests() > 0 {
			t.Errorf("status %d: %d requests", status, count)
		}
	}
}

func TestAbsentBucketIsNotAnEmptyStore(t *testing.T) {
	store, err := s3.New(s3.Config{Bucket: "other", Endpoint: storetest.NewServer(t).URL})
	if err != nil {
		t.Fatal(err)
	}
	expectError(t, listError(t, store), "does not create buckets")
	if _, err := store.Get(t.Context(), "a", "", 1); errors.Is(err, fs.ErrNotExist) {
		t.Error("an absent bucket passed for an absent object")
	}
}

func TestAddWhereAbsenceIsHidden(t *testing.T) {
	server := storetest.NewServer(t)
	server.Inject(storetest.Faults{HideAbsence: true, IgnoreConditions: true})
	server.Put("log/ab", nil)
	storetest.Add(t, server.Store(t), "log/a", nil)
	if err := server.Store(t).Add(t.Context(), "log/a", nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("adding it again: %v", err)
	}
}

func TestRegionIsLearned(t *testing.T) {
	t.Parallel()
	server := intercepted(t, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		if w.Header().Set("X-Amz-Bucket-Region", "eu-west-1"); strings.Contains(r.Header.Get("Authorization"), "/eu-west-1/s3/") {
			serve(w, r)
		} else {
			storetest.Refuse(w, http.StatusMovedPermanently, "PermanentRedirect")
		}
	})
	storetest.Add(t, server.Store(t), "log/a", nil)
	if count := server.Requests(); count != 3 {
		t.Errorf("%d requests, want one refused, a HEAD and a PUT", count)
	}
}

func TestRetain(t *testing.T) {
	var header atomic.Pointer[http.Header]
	server := intercepted(t, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		header.Store(&r.Header)
		serve(w, r)
	})
	for mode, governance := range map[string]bool{"COMPLIANCE": false, "GOVERNANCE": true} {
		storetest.Add(t, open(t, server.URL, s3.Config{Retain: 48 * time.Hour, Governance: governance}), mode, nil)
		until, _ := time.Parse(time.RFC3339, header.Load().Get("X-Amz-Object-Lock-Retain-Until-Date"))
		if header.Load().Get("X-Amz-Object-Lock-Mode") != mode || time.Until(until).Round(time.Hour) != 48*time.Hour {
			t.Errorf("sent %v", *header.Load())
		}
	}
	server.Inject(storetest.Faults{NoVersions: true})
	expectError(t, open(t, server.URL, s3.Config{Retain: time.Hour}).Add(t.Context(), "ignored", nil), "not locked")
}

func TestPrivateCA(t *testing.T) {
	server, caFile := storetest.NewTLSServer(t)
	expectError(t, listError(t, server.Store(t)), "--ca-file")
	storetest.Add(t, open(t, server.URL, s3.Config{CAFile: caFile}), "log/a", nil)
	t.Setenv("AWS_CA_BUNDLE", caFile)
	storetest.Add(t, server.Store(t), "log/b", nil)
	_, err := s3.New(s3.Config{Bucket: storetest.Bucket, CAFile: os.DevNull})
	expectError(t, err, "no PEM certificate")
}
