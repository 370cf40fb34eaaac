package action

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
	"github.com/spoor-audit/spoor/internal/event"
	"github.com/spoor-audit/spoor/internal/testkit/testcert"
)

const token = "tok_7Qm2xVb9LrT4kWz8NcYd5HgE3sPa6JuF"

var bearer = credential.Credential{Kind: credential.Bearer, Secret: token}

// A service is an HTTPS server on loopback.
type service struct {
	*httptest.Server
	t                     *testing.T
	connections, requests atomic.Int32
}

func serve(t *testing.T, handler http.HandlerFunc) *service {
	s := &service{t: t}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.requests.Add(1)
		handler(w, r)
	}))
	s.TLS = &tls.Config{ClientAuth: tls.RequestClientCert}
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.StartTLS()
	t.Cleanup(s.Close)
	return s
}

func answering(t *testing.T, status int, body string) *service {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	})
}

// sending serves bytes that need not be HTTP, and hangs up.
func sending(t *testing.T, raw string) *service {
	return serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, raw)
			conn.Close()
		}
	})
}

func (s *service) host() string { return s.Listener.Addr().String() }
func (s *service) ca() string   { return testcert.PEM(s.Certificate().Raw) }

// source is a catalog whose action "a" calls the service. Each of settings is a
// line that is added or replaces a default, or a bare key that removes one.
func (s *service) source(settings ...string) catalog.Source {
	lines := map[string]string{}
	for _, line := range append([]string{`credential = "c"`, `method = "GET"`, `url = "URL/a"`, `ca_file = "ca"`, `private_network = true`}, settings...) {
		key, _, set := strings.Cut(line, " = ")
		if lines[key] = strings.Replace(line, "URL", s.URL, 1) + "\n"; !set {
			delete(lines, key)
		}
	}
	text := "[actions.a]\n"
	for _, line := range lines {
		text += line
	}
	return catalog.Source{Text: text, Files: map[string]string{"ca": s.ca()}}
}

func (s *service) set(secret credential.Credential, settings ...string) *Set {
	return newSet(s.t, s.source(settings...), secret)
}

// call runs the action once, with the bearer token and no arguments.
func (s *service) call(settings ...string) Outcome {
	return run(s.t, s.set(bearer, settings...), "a", "")
}

func newSet(t *testing.T, source catalog.Source, secret credential.Credential) *Set {
	t.Helper()
	set, err := New(source, map[string]credential.Credential{"c": secret})
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func prepare(t *testing.T, set *Set, tool, args string) *Plan {
	t.Helper()
	plan, err := set.Prepare(tool, []byte(args))
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func run(t *testing.T, set *Set, tool, args string) Outcome {
	t.Helper()
	return set.Run(t.Context(), prepare(t, set, tool, args))
}

func refusal(t *testing.T, set *Set, tool, args, reason string) Refusal {
	t.Helper()
	_, err := set.Prepare(tool, []byte(args))
	refused, ok := errors.AsType[*Refusal](err)
	if !ok || refused.Reason != reason {
		t.Fatalf("%s %.80s: got %v, want %s", tool, args, err, reason)
	}
	return *refused
}

func expect(t *testing.T, got Outcome, state event.State, reason, body string) {
	t.Helper()
	if got.Result.State != state || got.Reason != reason || string(got.Body) != body {
		t.Errorf("got %s, %q, %.300s (%s)\nwant %s, %q, %.300s", got.Result.State, got.Reason, got.Body, got.Result.Detail, state, reason, body)
	}
}

// expectNoLeak looks for any five characters of a secret in all that leaves the package.
func expectNoLeak(t *testing.T, value any, secret string) {
	t.Helper()
	text := string(catalog.Encode(value))
	for i := 0; i+5 <= len(secret); i++ {
		if strings.Contains(text, secret[i:i+5]) {
			t.Fatalf("%q of the secret is in %.600s", secret[i:i+5], text)
		}
	}
}
