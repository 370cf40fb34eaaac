package stores

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/export/s3"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
)

func TestMain(m *testing.M) {
	storetest.IsolateAWS()
	os.Exit(m.Run())
}

func TestParse(t *testing.T) {
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("HOME", "/home/user")
	for raw, want := range map[string]address{
		"store":                  folderAddress(filepath.Join(dir, "store")),
		"\t/mnt/50% #1?/ \r\n":   folderAddress("/mnt/50% #1?"),
		"backup:2026":            folderAddress(filepath.Join(dir, "backup:2026")),
		"file//store":            folderAddress(filepath.Join(dir, "file/store")),
		"~/store":                folderAddress("/home/user/store"),
		"file:///mnt/a%20b":      folderAddress("/mnt/a b"),
		"file://localhost/mnt/a": folderAddress("/mnt/a"),
		"S3://audit":             s3Address{Bucket: "audit"},
		"s3://audit/a/b/?endpoint=http://127.0.0.1:9000&region=r&profile=p&addressing=virtual&credentials=anonymous": s3Address{
			Bucket: "audit", Prefix: "a/b", Endpoint: "http://127.0.0.1:9000", Region: "r", Profile: "p", VirtualHost: true, Credentials: s3.Anonymous,
		},
	} {
		if got, err := Parse(raw); err != nil || got.address != want {
			t.Errorf("Parse(%q) = %+v, %v", raw, got, err)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for raw, want := range map[string]string{
		"":                                  "empty",
		"s3:audit/x":                        "s3://BUCKET",
		"s3//audit/x":                       "s3://BUCKET",
		"file:store":                        "three slashes",
		"s3:/audit":                         "s3://BUCKET",
		"s3://minio:9000/audit":             "?endpoint=",
		"gs://audit":                        "no kind of store",
		"file://mnt/a":                      "three slashes",
		"s3://audit?endpont=x":              `"endpont"`,
		"s3://audit?region=a&region=b":      "repeated",
		"s3://audit?credentials=hunter2":    "instance or anonymous",
		"s3://audit?addressing=dns":         "path or virtual",
		"s3://key:hunter2@audit/x":          "no credentials",
		"s3://key:hunter2/x@audit/x":        "malformed",
		"s3://audit?endpoint=//k:hunter2@h": "no user name",
	} {
		if _, err := Parse(raw); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("Parse(%q) gave %v, want %q", raw, err, want)
		}
	}
}

func TestOpen(t *testing.T) {
	if _, err := new(Options).OpenSome(); err == nil {
		t.Error("no store was no error")
	}
	t.Setenv(Variable, "/default")
	if store, err := new(Options).OpenOne(); err != nil || store.String() != "/default" {
		t.Errorf("from the variable: %v, %v", store, err)
	}
	if store, err := (&Options{URLs: []string{"/a", "file:///a/"}}).OpenOne(); err != nil || store.String() != "/a" {
		t.Errorf("one store, spelled twice: %v, %v", store, err)
	}
	if _, err := (&Options{URLs: []string{"/a", "/b"}}).OpenOne(); err == nil {
		t.Error("two stores passed for one")
	}
	if _, err := (&Options{Retain: time.Hour}).Open(); err == nil {
		t.Error("a folder took --retain")
	}
}

func TestStoreWithoutCredentialsFailsOnlyWhenUsed(t *testing.T) {
	store, err := (&Options{URLs: []string{storetest.NewServer(t).StoreURL()}, Profile: "absent"}).OpenOne()
	if err != nil {
		t.Fatal(err)
	}
	if err := store.Add(t.Context(), "a", nil); err == nil || !strings.Contains(err.Error(), "absent") {
		t.Errorf("Add gave %v", err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("s3://audit/a?endpoint=https://h&region=r")
	f.Add("file:///a")
	f.Fuzz(func(t *testing.T, raw string) {
		l, err := Parse(raw)
		bucket, _ := l.address.(s3Address)
		if err == nil && (l.Remote != (bucket.Bucket != "") || l.Remote == filepath.IsAbs(l.Absolute)) {
			t.Errorf("%q is %+v", raw, l)
		}
	})
}
