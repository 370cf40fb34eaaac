package httpaction

import (
	"bufio"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"sync"

	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
)

const maxHeaderBytes = 256 << 10

// A transport makes one HTTP/1.1 exchange on a connection of its own. Unlike
// [http.Transport] it cannot resend a request, use a proxy or log what a server
// sent, and it knows whether a request may have left.
type transport struct {
	ca             string
	systemRootsToo bool
	privateNetwork bool
	certificate    *tls.Certificate
}

// RoundTrip implements [http.RoundTripper]. Every error is an [*endpoint.Failure].
func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	host, err := endpoint.HostOf(request.URL)
	if err != nil {
		return nil, &endpoint.Failure{Category: endpoint.Refused, Detail: err.Error()}
	}
	raw, err := endpoint.Dial(ctx, host, t.privateNetwork)
	if err != nil {
		return nil, err
	}
	// The connection closes in the background, so that the answer does not wait.
	lifetime, hangUp := context.WithCancel(ctx)
	context.AfterFunc(lifetime, func() { raw.Close() })
	response, err := t.exchange(raw, host, request)
	if err != nil {
		hangUp()
		return nil, err
	}
	response.Body = body{response.Body, hangUp}
	return response, nil
}

// A body hangs up when it is closed, where the standard one reads to the end.
type body struct {
	io.Reader
	hangUp func()
}

func (b body) Close() error {
	b.hangUp()
	return nil
}

func (t *transport) exchange(raw net.Conn, host string, request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	conn := tls.Client(raw, t.config(host))
	if err := conn.HandshakeContext(ctx); err != nil || ctx.Err() != nil {
		return nil, endpoint.Fail(ctx, endpoint.TLS, false, "%s: %s", host, describeTLS(err))
	}
	if err := endpoint.CheckGuard(ctx); err != nil {
		return nil, err
	}
	request = request.Clone(ctx)
	request.Close = true
	if request.Header.Get("User-Agent") == "" {
		request.Header.Set("User-Agent", "spoor")
	}
	// A server may answer and hang up before it has read everything, so a failed
	// write is judged by the read that follows.
	_ = request.Write(conn)

	limited := &io.LimitedReader{R: conn, N: maxHeaderBytes}
	reader := bufio.NewReader(limited)
	for {
		response, err := http.ReadResponse(reader, request)
		switch {
		case err != nil && limited.N == 0:
			return nil, endpoint.Fail(ctx, endpoint.TooLarge, true, "the response's headers are larger than %d bytes", maxHeaderBytes)
		case err != nil:
			return nil, readFailure(ctx, err)
		case response.StatusCode >= http.StatusOK:
			limited.N = math.MaxInt64
			return response, nil
		}
	}
}

func (t *transport) config(host string) *tls.Config {
	name, _, _ := net.SplitHostPort(host)
	config := &tls.Config{ServerName: name, MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}}
	if t.certificate != nil {
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return t.certificate, nil }
	}
	if t.ca != "" {
		config.RootCAs = rootsFor(rootSet{t.ca, t.systemRootsToo})
	}
	return config
}

type rootSet struct {
	ca        string
	systemToo bool
}

// pools spares each call the parsing of its CA. Only a person can add one.
var pools sync.Map // rootSet to *x509.CertPool

func rootsFor(set rootSet) *x509.CertPool {
	if pool, ok := pools.Load(set); ok {
		return pool.(*x509.CertPool)
	}
	pool := x509.NewCertPool()
	if set.systemToo {
		if system, err := x509.SystemCertPool(); err == nil {
			pool = system
		}
	}
	pool.AppendCertsFromPEM([]byte(set.ca))
	pools.Store(set, pool)
	return pool
}

func describeTLS(err error) string {
	var invalid x509.CertificateInvalidError
	switch {
	case errors.As(err, new(x509.UnknownAuthorityError)):
		return "its certificate is from an unknown authority; a private one needs a CA file"
	case errors.As(err, new(x509.HostnameError)):
		return "its certificate is for another name"
	case errors.As(err, &invalid) && invalid.Reason == x509.Expired:
		return "its certificate has expired or is not yet valid"
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return "its certificate is not valid"
	case errors.As(err, new(tls.RecordHeaderError)):
		return "it does not speak TLS"
	case alertIn(err) != "":
		return alertIn(err)
	}
	return "the TLS handshake failed"
}

// alertIn describes the TLS alert that a server sent, which is only a number.
func alertIn(err error) string {
	var op *net.OpError
	if errors.As(err, &op) && op.Op == "remote error" {
		return "the server reported " + op.Err.Error()
	}
	return ""
}

func readFailure(ctx context.Context, err error) error {
	switch {
	case alertIn(err) != "":
		return endpoint.Fail(ctx, endpoint.TLS, true, "%s", alertIn(err))
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.As(err, new(*net.OpError)):
		return endpoint.Fail(ctx, endpoint.Connection, true, "the connection ended before the response did")
	}
	return endpoint.Fail(ctx, endpoint.Contract, true, "the response is not valid HTTP")
}
