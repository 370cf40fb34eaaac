// Package sshexec runs one command on a host whose key is pinned.
//
// It reads no configuration and no agent, and asks the server for nothing but
// a session and the command: no terminal, environment or forwarding.
package sshexec

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
)

// killGrace is how long the signal that ends an overdue command gets to leave.
const killGrace = time.Second

// A Request is a command, and where to run it.
type Request struct {
	// Address is a normalized HOST:PORT.
	Address        string
	User           string
	HostKeys       []ssh.PublicKey
	PrivateNetwork bool
	Credential     credential.Credential
	Command        string
	// MaxBytes bounds what is kept of each output.
	MaxBytes int
}

// A Result is what a command did. Its output is not redacted.
type Result struct {
	// Status is the exit status, or 128 plus the number of a fatal signal.
	Status         int
	Stdout, Stderr string
}

// Run runs the command once. Every error is an [*endpoint.Failure]; there is a
// result too, with no status, if the command had started.
func Run(ctx context.Context, request Request) (*Result, error) {
	signer, err := request.Credential.Signer()
	if err != nil {
		return nil, &endpoint.Failure{Category: endpoint.Credential, Detail: err.Error()}
	}
	if !request.Credential.MayGoTo(request.Address) {
		return nil, &endpoint.Failure{Category: endpoint.Refused, Detail: "the credential is pinned to other hosts than " + request.Address}
	}
	conn, err := endpoint.Dial(ctx, request.Address, request.PrivateNetwork)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	defer stop()
	client, err := handshake(ctx, conn, request, signer)
	if err != nil {
		return nil, err
	}
	session, err := client.NewSession()
	if err != nil || !stop() {
		return nil, endpoint.Fail(ctx, endpoint.Refused, false, "%s did not open a session", request.Address)
	}
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(killGrace, func() { conn.Close() })
		// Hanging up alone would leave the command running.
		_ = session.Signal(ssh.SIGKILL)
		_ = session.Close()
	})()
	return execute(ctx, session, request)
}

func handshake(ctx context.Context, conn net.Conn, request Request, signer ssh.Signer) (*ssh.Client, error) {
	var presented atomic.Pointer[ssh.PublicKey]
	pinned := func(key ssh.PublicKey) bool {
		return slices.ContainsFunc(request.HostKeys, func(pin ssh.PublicKey) bool { return bytes.Equal(pin.Marshal(), key.Marshal()) })
	}
	config := &ssh.ClientConfig{
		User:              request.User,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyAlgorithms: algorithms(request.HostKeys),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			if presented.Store(&key); !pinned(key) {
				return errors.New("host key mismatch")
			}
			return nil
		},
	}
	secured, channels, requests, err := ssh.NewClientConn(conn, request.Address, config)
	var negotiation *ssh.AlgorithmNegotiationError
	switch key := presented.Load(); {
	case err == nil:
		return ssh.NewClient(secured, channels, requests), nil
	case errors.As(err, &negotiation) && negotiation.What == "host key":
		return nil, endpoint.Fail(ctx, endpoint.HostKey, false, "%s has no key of the type that the catalog pins", request.Address)
	case key == nil:
		return nil, endpoint.Fail(ctx, endpoint.Connection, false, "the SSH handshake with %s failed", request.Address)
	case !pinned(*key):
		return nil, endpoint.Fail(ctx, endpoint.HostKey, false, "%s presented the key %s, which the catalog does not pin", request.Address, ssh.FingerprintSHA256(*key))
	}
	return nil, endpoint.Fail(ctx, endpoint.Credential, false, "%s did not accept the key for user %s", request.Address, request.User)
}

// algorithms makes a server with several keys present a pinned one.
func algorithms(keys []ssh.PublicKey) []string {
	var names []string
	for _, key := range keys {
		if key.Type() == ssh.KeyAlgoRSA {
			names = append(names, ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256)
		} else {
			names = append(names, key.Type())
		}
	}
	return names
}

func execute(ctx context.Context, session *ssh.Session, request Request) (*Result, error) {
	if err := endpoint.CheckGuard(ctx); err != nil {
		return nil, err
	}
	stdout, stderr := &head{limit: request.MaxBytes}, &head{limit: request.MaxBytes}
	session.Stdout, session.Stderr = stdout, stderr
	if err := session.Start(request.Command); err != nil {
		return nil, endpoint.Fail(ctx, endpoint.Connection, true, "%s did not confirm that it started the command", request.Address)
	}
	err := session.Wait()
	result := &Result{Stdout: string(stdout.kept), Stderr: string(stderr.kept)}
	var exit *ssh.ExitError
	switch {
	case err == nil && ctx.Err() == nil:
	case errors.As(err, &exit) && ctx.Err() == nil:
		result.Status = exit.ExitStatus()
	default:
		return result, endpoint.Fail(ctx, endpoint.Connection, true, "the connection ended before the command's exit status came")
	}
	return result, nil
}

// A head keeps the start of an output and drops the rest, so that the command
// can run to its end.
type head struct {
	kept  []byte
	limit int
}

func (h *head) Write(p []byte) (int, error) {
	h.kept = append(h.kept, p[:min(len(p), h.limit-len(h.kept))]...)
	return len(p), nil
}
