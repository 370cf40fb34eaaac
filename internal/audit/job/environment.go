package job

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/internal/audit/signingkey"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/schedule"
)

func (e Export) anyStore(is func(stores.Location) bool) bool {
	return slices.ContainsFunc(e.Stores.Named(), func(store string) bool {
		location, err := stores.Parse(store)
		return err == nil && is(location)
	})
}

func (e Export) usesNetwork() bool {
	remote := e.anyStore(func(l stores.Location) bool { return l.Remote })
	return remote || e.Policy != "" || e.TSA.URL != "" || signingkey.Plugin(e.Key.Ref) != ""
}

// urlVariables are those that the job gets unless they have user information.
func (e Export) urlVariables() []string {
	if !e.usesNetwork() {
		return nil
	}
	return []string{
		"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS", "AWS_ENDPOINT_URL_SSO", "AWS_ENDPOINT_URL_SSO_OIDC",
		"AWS_EC2_METADATA_SERVICE_ENDPOINT", "VAULT_ADDR",
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy",
	}
}

func mayHoldPassword(address string) bool { return strings.Contains(address, "@") }

// Environment returns the variables that the job takes from this shell. They are
// only those that are known to hold no secret.
func (e Export) Environment() (env []string, err error) {
	if !e.usesNetwork() {
		return nil, nil
	}
	add := func(name, value string) {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	// A KMS plugin sees the variable, and not the flag.
	add("AWS_PROFILE", cmp.Or(e.Stores.Profile, os.Getenv("AWS_PROFILE"), os.Getenv("AWS_DEFAULT_PROFILE")))
	for _, name := range []string{"AWS_REGION", "AWS_DEFAULT_REGION", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME", "NO_PROXY", "no_proxy"} {
		add(name, os.Getenv(name))
	}
	for _, name := range e.urlVariables() {
		if !mayHoldPassword(os.Getenv(name)) {
			add(name, os.Getenv(name))
		}
	}
	for _, name := range []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE", "AWS_WEB_IDENTITY_TOKEN_FILE", "SSL_CERT_FILE", "GOOGLE_APPLICATION_CREDENTIALS"} {
		path := os.Getenv(name)
		// Some people put a key's JSON in the place of its file's name.
		if _, err := os.Stat(path); err != nil {
			continue
		}
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		add(name, path)
	}
	path, err := e.searchPath()
	add("PATH", path)
	return env, err
}

// maxPathBytes leaves room for the command in a cron line, which may have 1,000 bytes.
const maxPathBytes = 300

// searchPath lets the job find its KMS plugin, a profile's credential_process,
// and the programs that those run.
func (e Export) searchPath() (string, error) {
	plugin := signingkey.Plugin(e.Key.Ref)
	if plugin == "" {
		return schedule.SearchPath(maxPathBytes), nil
	}
	path, err := exec.LookPath(plugin)
	if err != nil {
		return "", hint.With(fmt.Errorf("the KMS plugin %s is not in $PATH", plugin), "install it first, so that the job can be told where it is")
	}
	return schedule.SearchPath(maxPathBytes, filepath.Dir(path)), nil
}
