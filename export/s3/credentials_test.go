package s3_test

import (
	"cmp"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials/ssocreds"
	"golang.org/x/text/encoding/unicode"

	"github.com/spoor-audit/spoor/export/s3"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
)

const printKeys = `echo '{"AccessKeyId":"'"${1-bare}"'","SecretAccessKey":"s"}'`

// script writes a program into the working folder.
func script(t *testing.T, name, text string) {
	t.Helper()
	must.OK(t, os.MkdirAll(filepath.Dir(name), 0o700))
	must.OK(t, os.WriteFile(name, []byte("#!/bin/sh\n"+text+"\n"), 0o700))
}

// mock serves on loopback, at the address in the variable.
func mock(t *testing.T, variable string, handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	t.Setenv(variable, server.URL)
}

func expectKey(t *testing.T, config s3.Config, want string) {
	t.Helper()
	if got, _, _ := strings.Cut(signedAs(t, config), " "); got != want {
		t.Errorf("%+v signed with %q, want %q", config, got, want)
	}
}

func inAnHour() string { return time.Now().Add(time.Hour).UTC().Format(time.RFC3339) }

func answerAsMetadata(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "60")
	if strings.HasSuffix(r.URL.Path, "/role") {
		fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":"instance","SecretAccessKey":"s","Token":"t","Expiration":%q}`, inAnHour())
	} else {
		fmt.Fprint(w, "role")
	}
}

// answerAsSTS gives a key that is named after the role and what vouched for the caller.
func answerAsSTS(w http.ResponseWriter, r *http.Request) {
	_, signer, _ := strings.Cut(r.Header.Get("Authorization"), "Credential=")
	signer, _, _ = strings.Cut(signer, "/")
	fmt.Fprintf(w, `<%[1]sResponse><%[1]sResult><Credentials><AccessKeyId>%s-as-%s</AccessKeyId><SecretAccessKey>s</SecretAccessKey>
		<SessionToken>t</SessionToken><Expiration>%s</Expiration></Credentials></%[1]sResult></%[1]sResponse>`,
		r.FormValue("Action"), cmp.Or(signer, r.FormValue("WebIdentityToken")), r.FormValue("RoleArn"), inAnHour())
}

func TestWhichEndpointCounts(t *testing.T) {
	right := storetest.NewServer(t)
	wrong := intercepted(t, func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) { w.WriteHeader(http.StatusTeapot) })
	const config = "[default]\nendpoint_url = %s\nservices = own\n[services own]\ns3 =\n  endpoint_url = %s\n"
	setFile(t, "AWS_CONFIG_FILE", fmt.Sprintf(config, wrong.URL, right.URL))
	must.OK(t, listError(t, open(t, "", s3.Config{})))

	setFile(t, "AWS_CONFIG_FILE", fmt.Sprintf(config, wrong.URL, wrong.URL))
	t.Setenv("AWS_ENDPOINT_URL", right.URL)
	must.OK(t, listError(t, open(t, "", s3.Config{})))

	t.Setenv("AWS_ENDPOINT_URL", wrong.URL)
	t.Setenv("AWS_ENDPOINT_URL_S3", right.URL)
	must.OK(t, listError(t, open(t, "", s3.Config{})))
}

func TestWaysToWriteACredentialProcess(t *testing.T) {
	t.Chdir(t.TempDir())
	script(t, "keys", printKeys)
	script(t, "our programs/keys", printKeys)
	for line, want := range map[string]string{
		`./keys`:                        "bare",
		`./keys one # (a comment)`:      "one",
		`./keys o'clock`:                "o'clock",
		`"./keys one"`:                  "one",
		`./keys a&b=$c;(d)`:             "a&b=$c;(d)",
		`"./our programs/keys"`:         "bare",
		`"./our programs/keys" one`:     "one",
		`"./our programs/keys" "one"`:   "one",
		`sh -c "./keys one | head -n1"`: "one",
	} {
		setFile(t, "AWS_CONFIG_FILE", "[profile job]\ncredential_process = "+line+"\n")
		expectKey(t, s3.Config{Profile: "job"}, want)
	}
}

func TestACredentialProcessRunsAgainOnlyForExpiredKeys(t *testing.T) {
	t.Chdir(t.TempDir())
	setFile(t, "AWS_CONFIG_FILE", "[profile job]\ncredential_process = ./keys\n")
	for expiry, want := range map[string]int{"": 1, `,"Expiration":"` + inAnHour() + `"`: 1, `,"Expiration":"2001-01-01T00:00:00Z"`: 3} {
		must.OK(t, os.WriteFile("runs", nil, 0o600))
		script(t, "keys", `echo >>runs; echo '{"Version":1,"AccessKeyId":"k","SecretAccessKey":"s"`+expiry+`}'`)
		store := open(t, storetest.NewServer(t).URL, s3.Config{Profile: "job"})
		for range 3 {
			must.OK(t, listError(t, store))
		}
		if runs := len(must.Get(os.ReadFile("runs"))); runs != want {
			t.Errorf("with %q it ran %d times, want %d", expiry, runs, want)
		}
	}
}

func TestAFailingCredentialProcess(t *testing.T) {
	t.Chdir(t.TempDir())
	setFile(t, "AWS_CONFIG_FILE", "[profile job]\ncredential_process = ./keys\n")
	server := storetest.NewServer(t)

	script(t, "keys", "echo export SECRET=wJalrXUtnFEMI")
	err := listError(t, open(t, server.URL, s3.Config{Profile: "job"}))
	if expectError(t, err, "other than JSON"); strings.Contains(hint.Explain(err), "wJalr") {
		t.Errorf("the output is quoted: %v", err)
	}

	// The loop outlives its parent, and holds the output open until the test ends.
	script(t, "keys", `(while [ -e "$PWD/keys" ]; do sleep 0.1; done) 2>/dev/null & wait`)
	expectError(t, listError(t, open(t, server.URL, s3.Config{Profile: "job", Timeout: 50 * time.Millisecond})), "did not end within 150ms")
}

func TestAnExpiredSSOTokenIsRefreshed(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	setFile(t, "AWS_CONFIG_FILE", "[profile job]\nsso_session = work\nsso_account_id = 1\nsso_role_name = audit\n"+
		"[sso-session work]\nsso_region = eu-west-1\nsso_start_url = https://sso.invalid/start\n")
	cache := must.Get(ssocreds.StandardCachedTokenFilepath("work"))
	must.OK(t, os.MkdirAll(filepath.Dir(cache), 0o700))
	expire := func(refreshToken string) {
		token := `{"accessToken":"old","expiresAt":"2001-01-01T00:00:00Z","clientId":"c","clientSecret":"s","refreshToken":%q}`
		must.OK(t, os.WriteFile(cache, fmt.Appendf(nil, token, refreshToken), 0o600))
	}
	mock(t, "AWS_ENDPOINT_URL_SSO_OIDC", func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); !strings.Contains(string(body), "still-good") {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprint(w, `{"accessToken":"fresh","expiresIn":3600,"refreshToken":"next"}`)
	})
	mock(t, "AWS_ENDPOINT_URL_SSO", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"roleCredentials":{"accessKeyId":%q,"secretAccessKey":"s","sessionToken":"t","expiration":%d}}`,
			r.Header.Get("X-Amz-Sso_bearer_token"), time.Now().Add(time.Hour).UnixMilli())
	})
	expire("still-good")
	expectKey(t, s3.Config{Profile: "job"}, "fresh")
	if saved := must.Get(os.ReadFile(cache)); !strings.Contains(string(saved), `"next"`) {
		t.Errorf("the next run would find %s", saved)
	}
	expire("ended")
	expectError(t, listError(t, open(t, storetest.NewServer(t).URL, s3.Config{Profile: "job"})), "aws sso login")
}

func TestRolesThroughAPrivateSTS(t *testing.T) {
	sts := httptest.NewTLSServer(http.HandlerFunc(answerAsSTS))
	defer sts.Close()
	t.Setenv("AWS_ENDPOINT_URL_STS", sts.URL)
	setFile(t, "AWS_CA_BUNDLE", "\ufeff"+string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: sts.Certificate().Raw})))
	mock(t, "AWS_EC2_METADATA_SERVICE_ENDPOINT", answerAsMetadata)
	setFile(t, "AWS_CONFIG_FILE", `
[profile user]
aws_access_key_id = user
aws_secret_access_key = s
[profile first]
role_arn = first
source_profile = user
mfa_serial = device
[profile second]
role_arn = second
source_profile = first
[profile process]
credential_process = ./keys process
[profile third]
role_arn = third
source_profile = process
[profile machine]
role_arn = machine
credential_source = Ec2InstanceMetadata
`)
	expectKey(t, s3.Config{Profile: "second"}, "user-as-first-as-second")
	t.Chdir(t.TempDir())
	script(t, "keys", printKeys)
	expectKey(t, s3.Config{Profile: "third"}, "process-as-third")
	expectKey(t, s3.Config{Profile: "machine"}, "instance-as-machine")
}

func TestTheMachinesRoleOutranksOtherKeysWhenAskedFor(t *testing.T) {
	instance := s3.Config{Credentials: s3.Instance}
	mock(t, "AWS_EC2_METADATA_SERVICE_ENDPOINT", answerAsMetadata)
	expectKey(t, instance, "instance")

	mock(t, "AWS_CONTAINER_CREDENTIALS_FULL_URI", func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, `{"AccessKeyId":%q,"SecretAccessKey":"s","Token":"t","Expiration":%q}`, r.Header.Get("Authorization"), inAnHour())
	})
	setFile(t, "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", "container\n")
	expectKey(t, instance, "container")

	mock(t, "AWS_ENDPOINT_URL_STS", answerAsSTS)
	setFile(t, "AWS_WEB_IDENTITY_TOKEN_FILE", "pod")
	t.Setenv("AWS_ROLE_ARN", "audit")
	expectKey(t, instance, "pod-as-audit")
}

func TestNoProfileFallsBackOnTheMachinesRole(t *testing.T) {
	var asked atomic.Int32
	for _, variable := range []string{"AWS_EC2_METADATA_SERVICE_ENDPOINT", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_ENDPOINT_URL_STS"} {
		mock(t, variable, func(http.ResponseWriter, *http.Request) { asked.Add(1) })
	}
	withoutKeys(t)
	setFile(t, "AWS_WEB_IDENTITY_TOKEN_FILE", "pod")
	t.Setenv("AWS_ROLE_ARN", "audit")
	setFile(t, "AWS_CONFIG_FILE", `
[default]
defaults_mode = auto
aws_access_key_id = user
aws_secret_access_key = s
[profile empty]
[profile half]
aws_access_key_id = half
[profile role]
role_arn = x
[profile of-empty]
role_arn = x
source_profile = empty
[profile loop]
role_arn = x
source_profile = loop
`)
	expectKey(t, s3.Config{}, "user")
	for _, profile := range []string{"empty", "half", "role", "of-empty", "loop", "absent"} {
		_, err := s3.New(s3.Config{Bucket: storetest.Bucket, Profile: profile})
		expectError(t, err, `AWS profile "`+profile+`"`)
	}
	if asked.Load() > 0 {
		t.Errorf("a service was asked %d times", asked.Load())
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const keys = "aws_access_key_id = job\naws_secret_access_key = s\n"
	utf16 := must.Get(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("[job]\n" + keys))
	temporary := t.TempDir()
	for _, variable := range []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"} {
		for _, text := range []string{"[job]\n" + keys, "[ profile  job ]\n" + keys, strings.ReplaceAll("[job]\n"+keys, "\n", "\r"), utf16} {
			setFile(t, variable, text)
			t.Setenv("TMPDIR", temporary)
			expectKey(t, s3.Config{Profile: "job"}, "job")
		}
		t.Setenv(variable, os.DevNull)
	}
	if left := must.Get(os.ReadDir(temporary)); len(left) > 0 {
		t.Errorf("copies were left: %v", left)
	}
}

func TestKeysInVariablesNeedNoProfile(t *testing.T) {
	t.Setenv("AWS_PROFILE", "absent")
	expectKey(t, s3.Config{}, "test-key")

	t.Setenv("AWS_PROFILE", "broken")
	setFile(t, "AWS_CONFIG_FILE", "[profile broken]\nregion = its-own\nrole_arn = x\nsource_profile = absent\nsso_session = absent\n")
	if got := signedAs(t, s3.Config{}); got != "test-key its-own" {
		t.Errorf("signed as %q", got)
	}
}

func TestARefusalNamesTheKMSPermissions(t *testing.T) {
	for code, status := range map[string]int{"AccessDenied": http.StatusForbidden, "KMS.DisabledException": http.StatusBadRequest} {
		server := intercepted(t, func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
			w.WriteHeader(status)
			fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
		})
		_, err := open(t, server.URL, s3.Config{}).Get(t.Context(), "log/a", "", 1)
		expectError(t, err, "kms:Decrypt")
		expectError(t, err, "kms:GenerateDataKey")
	}
}
