package action

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
)

// redirecting sends /a on to location, and describes any other request.
func redirecting(t *testing.T, status int, location string) *service {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/a" {
			w.Header().Set("Location", strings.Replace(location, "HOST", r.Host, 1))
			w.WriteHeader(status)
			return
		}
		seen := fmt.Sprint(r.Header, r.URL)
		fmt.Fprint(w, r.Method, " ", strings.Contains(seen, token) || len(r.TLS.PeerCertificates) > 0, strings.Contains(seen, "X-Tenant"))
	})
}

func TestRedirectsAreNotFollowedByDefault(t *testing.T) {
	s := redirecting(t, 302, "/b")
	got := s.call("text = true")
	if expect(t, got, completed, "redirect", ""); *got.Result.Status != 302 || s.requests.Load() != 1 {
		t.Errorf("got %+v after %d requests", got.Result, s.requests.Load())
	}
	expect(t, s.call("text = true", "redirects = true"), completed, "", `"GET true false"`)
}

func TestEachHopIsCheckedAgain(t *testing.T) {
	other := redirecting(t, 302, "/b")
	for _, location := range []string{other.URL + "/b", "//" + other.host() + "/b", "http://HOST/b", "https://HOST@" + other.host() + "/b", "https://user@HOST/b", "", "https://[", "/a"} {
		expect(t, redirecting(t, 302, location).call("text = true", "redirects = true"), completed, "redirect", "")
	}
	got := redirecting(t, 302, other.URL+"/b?key="+token).call("redirects = true", `redirect_hosts = "`+other.host()+`"`)
	expect(t, got, completed, "redirect", "")
	if expectNoLeak(t, got, token); other.connections.Load() != 0 || !got.Result.SecretEchoed {
		t.Errorf("the other host had %d connections; %+v", other.connections.Load(), got.Result)
	}
}

func TestTheCredentialGoesToNoOtherHost(t *testing.T) {
	other := redirecting(t, 302, "/b")
	s := redirecting(t, 307, other.URL+"/a")
	for _, secret := range []credential.Credential{
		bearer, {Kind: credential.Header, Name: "X-Api-Key", Secret: token}, {Kind: credential.Query, Name: "key", Secret: token}, clientCertificate(t),
	} {
		secret.Hosts = []string{s.host()}
		set := s.set(secret, "text = true", "redirects = true", `redirect_hosts = ["`+other.host()+`"]`, `headers.X-Tenant = "7"`)
		expect(t, run(t, set, "a", ""), completed, "", `"GET false false"`)
	}
}

func TestARedirectNeverResendsAWrite(t *testing.T) {
	for _, status := range []int{301, 302, 307, 308} {
		s := redirecting(t, status, "/b")
		if expect(t, s.call(`method = "POST"`, "redirects = true"), completed, "redirect", ""); s.requests.Load() != 1 {
			t.Errorf("%d was followed", status)
		}
	}
	expect(t, redirecting(t, 303, "/b").call("read_only = false", "redirects = true"), completed, "redirect", "")
	expect(t, redirecting(t, 303, "/b").call(`method = "POST"`, "redirects = true", "text = true"), completed, "", `"GET true false"`)
	expect(t, redirecting(t, 307, "/b").call(`method = "POST"`, "read_only = true", "redirects = true", "text = true"), completed, "", `"POST true false"`)
}
