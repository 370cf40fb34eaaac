package s3_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/export/s3"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
)

func setFile(t *testing.T, variable, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv(variable, file)
	return file
}

func withoutKeys(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
}

// signedAs returns the key, region and session token that a request carries.
func signedAs(t *testing.T, config s3.Config) string {
	t.Helper()
	var seen atomic.Pointer[string]
	server := intercepted(t, func(w http.ResponseWriter, r *http.Request, serve http.HandlerFunc) {
		scope := regexp.MustCompile(`.*Credential=([^/]*)/\d+/([^/]*)/.*`).ReplaceAllString(r.Header.Get("Authorization"), "$1 $2")
		seen.Store(new(strings.TrimSpace(scope + " " + r.Header.Get("X-Amz-Security-Token"))))
		serve(w, r)
	})
	storetest.List(t, open(t, server.URL, config), ".")
	return *seen.Load()
}

func TestWhereSettingsComeFrom(t *testing.T) {
	setFile(t, "AWS_CONFIG_FILE", "\ufeff[default]\r\nregion = r-default\r\n\r\n# the job\r\n[profile job]\r\nregion=r-job \r\ns3 =\r\n  max_concurrent_requests = 2\r\n")
	setFile(t, "AWS_SHARED_CREDENTIALS_FILE", "[default]\naws_access_key_id = default-key\naws_secret_access_key = s\n[job]\nAWS_ACCESS_KEY_ID=job-key\naws_secret_access_key = s\naws_session_token = token\n")
	expect := func(config s3.Config, want string) {
		t.Helper()
		if got := signedAs(t, config); got != want {
			t.Errorf("%+v signed as %q, want %q", config, got, want)
		}
	}
	expect(s3.Config{}, "test-key r-default")
	expect(s3.Config{Profile: "job"}, "job-key r-job token")
	expect(s3.Config{Credentials: s3.Anonymous}, "")
	withoutKeys(t)
	expect(s3.Config{}, "default-key r-default")
	t.Setenv("AWS_PROFILE", "job")
	t.Setenv("AWS_REGION", "r-variable")
	expect(s3.Config{}, "job-key r-variable token")
	expect(s3.Config{Region: "r-url"}, "job-key r-url token")
}

func TestEndpointFromTheEnvironment(t *testing.T) {
	server := storetest.NewServer(t)
	t.Setenv("AWS_ENDPOINT_URL", server.URL+"/")
	storetest.Add(t, open(t, "", s3.Config{}), "log/a", nil)
	if keys := server.Keys("log/a"); len(keys) != 1 {
		t.Errorf("keys: %v", keys)
	}
}

func TestCredentialProcess(t *testing.T) {
	answer := setFile(t, "ANSWER", fmt.Sprintf(`{"Version":1,"AccessKeyId":"process-key","SecretAccessKey":"s","Expiration":%q}`, time.Now().Add(time.Hour).Format(time.RFC3339)))
	setFile(t, "AWS_CONFIG_FILE", "[profile job]\ncredential_process = cat "+answer+"\n")
	if got := signedAs(t, s3.Config{Profile: "job"}); got != "process-key us-east-1" {
		t.Errorf("signed as %q", got)
	}
}

func TestAssumedRole(t *testing.T) {
	sts := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.FormValue("RoleArn") != "arn:aws:iam::1:role/audit" || !strings.Contains(r.Header.Get("Authorization"), "=source-key/") {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		fmt.Fprintf(w, `<AssumeRoleResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleResult><Credentials>
			<AccessKeyId>role-key</AccessKeyId><SecretAccessKey>s</SecretAccessKey><SessionToken>token</SessionToken><Expiration>%s</Expiration>
			</Credentials></AssumeRoleResult></AssumeRoleResponse>`, time.Now().Add(time.Hour).Format(time.RFC3339))
	}))
	defer sts.Close()
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
	setFile(t, "AWS_CONFIG_FILE", "[profile job]\nrole_arn = arn:aws:iam::1:role/audit\nsource_profile = source\n[profile source]\naws_access_key_id = source-key\naws_secret_access_key = s\n")
	if got := signedAs(t, s3.Config{Profile: "job"}); got != "role-key us-east-1 token" {
		t.Errorf("signed as %q", got)
	}
}

// The metadata service here is a mock on the loopback interface.
func TestMetadataServiceIsAskedOnlyOnRequest(t *testing.T) {
	var asked atomic.Int32
	mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked.Add(1); strings.HasSuffix(r.URL.Path, "/role") {
			fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":"instance-key","SecretAccessKey":"s","Token":"token","Expiration":%q}`, time.Now().Add(time.Hour).Format(time.RFC3339))
		} else {
			fmt.Fprint(w, "role")
		}
	}))
	defer mock.Close()
	withoutKeys(t)
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", mock.URL)
	_, err := s3.New(s3.Config{Bucket: storetest.Bucket})
	if expectError(t, err, "no AWS credentials"); asked.Load() > 0 {
		t.Error("the metadata service was asked")
	}
	if got := signedAs(t, s3.Config{Credentials: s3.Instance}); got != "instance-key us-east-1 token" {
		t.Errorf("signed as %q", got)
	}
}

func TestBadSettings(t *testing.T) {
	setFile(t, "AWS_CONFIG_FILE", "[profile empty]\nregion = r\n[profile role]\nrole_arn = x\n")
	for want, config := range map[string]s3.Config{
		`no AWS profile "typo"`:   {Profile: "typo"},
		"has no pair of keys":     {Profile: "empty"},
		"no source_profile":       {Profile: "role"},
		"not the name of a regio": {Region: "evil.example/"},
		"https://HOST":            {Endpoint: "minio:9000"},
		"only dots":               {Prefix: "a/../b"},
	} {
		config.Bucket = storetest.Bucket
		_, err := s3.New(config)
		expectError(t, err, want)
	}
	setFile(t, "AWS_SHARED_CREDENTIALS_FILE", "[default]\nwJalrXUtnFEMI\n")
	if _, err := s3.New(s3.Config{Bucket: storetest.Bucket}); err == nil || strings.Contains(err.Error(), "wJalr") {
		t.Errorf("a stray line that may be a secret gave: %v", err)
	}
}
