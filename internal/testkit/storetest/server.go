package storetest

import (
	"cmp"
	"crypto/md5"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/s3"
)

// Bucket is the one bucket of a [Server].
const Bucket = "audit"

// Faults are the ways in which a [Server] can be told to behave.
type Faults struct {
	NoVersions       bool // keep one version of a key, and answer 501 to a version listing
	IgnoreVersions   bool // the same, but answer with a plain listing
	IgnoreConditions bool // overwrite in spite of If-None-Match
	RefuseConditions bool // answer 501 to If-None-Match
	HideAbsence      bool // answer 403 for an absent key, as Amazon does without s3:ListBucket
	NoMarkers        bool // truncate pages without saying where to go on
	HideBelowObjects bool // list nothing in a folder whose name an object has, as MinIO does
	Generations      bool // list and fetch versions in Google's way, which has no delete markers
	MaxKeys          int  // of a page, if not 0
	// Intercept sees each request first. It calls serve, or answers by itself.
	Intercept func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc)
}

// A Server is a versioned S3 bucket in memory. It checks no signature; the real
// servers of the interop tests do. It refuses all checksums but Content-MD5.
type Server struct {
	*httptest.Server

	mu       sync.Mutex
	faults   Faults
	keys     []string             // sorted
	versions map[string][]version // newest first
	lastID   int
	requests int
}

type version struct {
	id      string
	content []byte
	stored  time.Time
	deleted bool
}

// NewServer starts a server that speaks plain HTTP.
func NewServer(t testing.TB) *Server {
	s := newServer(t)
	s.Start()
	return s
}

// NewTLSServer starts a server with a private CA, and returns that CA's file.
func NewTLSServer(t testing.TB) (s *Server, caFile string) {
	s, caFile = newServer(t), filepath.Join(t.TempDir(), "ca.pem")
	s.StartTLS()
	if err := os.WriteFile(caFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	return s, caFile
}

func newServer(t testing.TB) *Server {
	s := &Server{versions: map[string][]version{}}
	s.Server = httptest.NewUnstartedServer(s)
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(s.Close)
	return s
}

// IsolateAWS hides the user's AWS variables and files from the whole test
// program, and sets a pair of keys. Call it from TestMain.
func IsolateAWS() {
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "AWS_") || name == "SPOOR_STORE" {
			os.Unsetenv(name)
		}
	}
	for name, value := range map[string]string{
		"AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
		"AWS_ACCESS_KEY_ID": "test-key", "AWS_SECRET_ACCESS_KEY": "test-secret",
	} {
		os.Setenv(name, value)
	}
}

// StoreURL is the bucket's store URL.
func (s *Server) StoreURL() string { return "s3://" + Bucket + "?endpoint=" + s.URL }

// Store opens the bucket.
func (s *Server) Store(t testing.TB) export.Store {
	t.Helper()
	store, err := s3.New(s3.Config{Bucket: Bucket, Endpoint: s.URL})
	if err != nil {
		t.Fatal(err)
	}
	return store
}

// Inject replaces the faults.
func (s *Server) Inject(faults Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults = faults
}

// Requests returns how many requests have arrived since the last call.
func (s *Server) Requests() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	count, s.requests = s.requests, 0
	return count
}

// Put adds a version of a key, as someone with the bucket's credentials could.
func (s *Server) Put(key string, content []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.push(key, version{content: content})
}

// Delete hides a key behind a delete marker.
func (s *Server) Delete(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.push(key, version{deleted: true})
}

// Keys returns the keys that contain part, once for each version.
func (s *Server) Keys(part string) (keys []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, key := range s.keys {
		if strings.Contains(key, part) {
			keys = append(keys, slices.Repeat([]string{key}, len(s.versions[key]))...)
		}
	}
	return keys
}

func (s *Server) push(key string, v version) string {
	if i, found := slices.BinarySearch(s.keys, key); !found {
		s.keys = slices.Insert(s.keys, i, key)
	}
	s.lastID++
	if v.id, v.stored = strconv.Itoa(s.lastID), time.Now(); s.faults.NoVersions || s.faults.IgnoreVersions {
		v.id, s.versions[key] = "", nil
	}
	s.versions[key] = slices.Insert(s.versions[key], 0, v)
	return v.id
}

// Refuse answers with an S3 error.
func Refuse(w http.ResponseWriter, status int, code string) {
	w.WriteHeader(status)
	fmt.Fprintf(w, "<Error><Code>%s</Code><Message>Refused.</Message></Error>", code)
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	s.requests++
	intercept := s.faults.Intercept
	s.mu.Unlock()
	if intercept != nil {
		intercept(w, r, s.serve)
	} else {
		s.serve(w, r)
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch key, found := strings.CutPrefix(r.URL.Path, "/"+Bucket+"/"); {
	case !found:
		Refuse(w, http.StatusNotFound, "NoSuchBucket")
	case r.Method == http.MethodPut:
		s.put(w, r, key, body)
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		Refuse(w, http.StatusForbidden, "AccessDenied")
	case key == "":
		s.list(w, r.URL.Query())
	default:
		s.get(w, key, r.URL.Query().Get(map[bool]string{false: "versionId", true: "generation"}[s.faults.Generations]))
	}
}

func (s *Server) put(w http.ResponseWriter, r *http.Request, key string, body []byte) {
	sum, conditional := md5.Sum(body), r.Header.Get("If-None-Match") == "*"
	switch {
	case strings.Contains(strings.ToLower(fmt.Sprint(r.Header)), "checksum") || r.Header.Get("X-Amz-Trailer") != "":
		Refuse(w, http.StatusBadRequest, "InvalidArgument")
	case r.Header.Get("Content-Md5") != base64.StdEncoding.EncodeToString(sum[:]):
		Refuse(w, http.StatusBadRequest, "InvalidDigest")
	case conditional && s.faults.RefuseConditions:
		Refuse(w, http.StatusNotImplemented, "NotImplemented")
	case conditional && !s.faults.IgnoreConditions && len(s.versions[key]) > 0 && !s.versions[key][0].deleted:
		Refuse(w, http.StatusPreconditionFailed, "PreconditionFailed")
	default:
		w.Header().Set("X-Amz-Version-Id", s.push(key, version{content: body}))
	}
}

func (s *Server) get(w http.ResponseWriter, key, id string) {
	i := slices.IndexFunc(s.versions[key], func(v version) bool { return v.id == cmp.Or(id, v.id) })
	if absent := i < 0 || s.versions[key][i].deleted; absent && s.faults.HideAbsence {
		Refuse(w, http.StatusForbidden, "AccessDenied")
		return
	} else if absent {
		Refuse(w, http.StatusNotFound, "NoSuchKey")
		return
	}
	w.Header().Set("Content-Length", strconv.Itoa(len(s.versions[key][i].content)))
	_, _ = w.Write(s.versions[key][i].content) // the client may have had enough
}
