package sshaction

import (
	"bytes"
	"context"
	"errors"
	"net"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
	"github.com/spoor-audit/spoor/internal/broker/vault/credential"
)

// killGrace is how long the signal that ends an overdue command gets to leave.
const killGrace = time.Second

// ReasonStatus is the reason of an answer with an exit status other than 0.
const ReasonStatus = "exit-status"

// A Request is a command line, and where to run it.
type Request struct {
	Command string
	action  *action
}

// Exact implements [catalog.Request].
func (r Request) Exact() []byte { return catalog.Encode([]any{r.action.Destination, r.Command}) }

// Run implements [catalog.Request]. The status is the exit status, or 128 plus
// the number of a fatal signal.
func (r Request) Run(ctx context.Context, secret credential.Credential) (catalog.Answer, error) {
	h := r.action.host
	signer, err := secret.Signer()
	if err != nil {
		return catalog.Answer{}, &endpoint.Failure{Category: endpoint.Credential, Detail: err.Error()}
	}
	if !secret.MayGoTo(h.address) {
		return catalog.Answer{}, &endpoint.Failure{Category: endpoint.Refused, Detail: "the credential is pinned to other hosts than " + h.address}
	}
	conn, err := endpoint.Dial(ctx, h.address, h.privateNetwork)
	if err != nil {
		return catalog.Answer{}, err
	}
	defer conn.Close()
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	defer stop()
	client, err := h.handshake(ctx, conn, signer)
	if err != nil {
		return catalog.Answer{}, err
	}
	session, err := client.NewSession()
	if err != nil || !stop() {
		return catalog.Answer{}, endpoint.Fail(ctx, endpoint.Refused, false, "%s did not open a session", h.address)
	}
	defer context.AfterFunc(ctx, func() {
		time.AfterFunc(killGrace, func() { conn.Close() })
		// Hanging up alone would leave the command running.
		_ = session.Signal(ssh.SIGKILL)
		_ = session.Close()
	})()
	return r.execute(ctx, session)
}

func (h *host) handshake(ctx context.Context, conn net.Conn, signer ssh.Signer) (*ssh.Client, error) {
	var presented atomic.Pointer[ssh.PublicKey]
	pinned := func(key ssh.PublicKey) bool {
		return slices.ContainsFunc(h.keys, func(pin ssh.PublicKey) bool { return bytes.Equal(pin.Marshal(), key.Marshal()) })
	}
	config := &ssh.ClientConfig{
		User:              h.user,
		Auth:              []ssh.AuthMethod{ssh.PublicKeys(signer)},
		HostKeyAlgorithms: algorithms(h.keys),
		HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
			presented.Store(&key)
			if !pinned(key) {
				return errors.New("host key mismatch")
			}
			return nil
		},
	}
	secured, channels, requests, err := ssh.NewClientConn(conn, h.address, config)
	var negotiation *ssh.AlgorithmNegotiationError
	switch key := presented.Load(); {
	case err == nil:
		return ssh.NewClient(secured, channels, requests), nil
	case errors.As(err, &negotiation) && negotiation.What == "host key":
		return nil, endpoint.Fail(ctx, endpoint.HostKey, false, "%s has no key of the type that the catalog pins", h.address)
	case key == nil:
		return nil, endpoint.Fail(ctx, endpoint.Connection, false, "the SSH handshake with %s failed", h.address)
	case !pinned(*key):
		return nil, endpoint.Fail(ctx, endpoint.HostKey, false, "%s presented the key %s, which the catalog does not pin", h.address, ssh.FingerprintSHA256(*key))
	}
	return nil, endpoint.Fail(ctx, endpoint.Credential, false, "%s did not accept the key for user %s", h.address, h.user)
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

func (r Request) execute(ctx context.Context, session *ssh.Session) (catalog.Answer, error) {
	if err := endpoint.CheckGuard(ctx); err != nil {
		return catalog.Answer{}, err
	}
	stdout, stderr := &head{limit: r.action.MaxText()}, &head{limit: r.action.MaxText()}
	session.Stdout, session.Stderr = stdout, stderr
	if err := session.Start(r.Command); err != nil {
		return catalog.Answer{}, endpoint.Fail(ctx, endpoint.Connection, true, "%s did not confirm that it started the command", r.action.Host)
	}
	err := session.Wait()
	answer := catalog.Answer{Body: catalog.Outputs{"stdout": catalog.Text(stdout.kept), "stderr": catalog.Text(stderr.kept)}}
	exit, exited := errors.AsType[*ssh.ExitError](err)
	if ctx.Err() != nil || err != nil && !exited {
		return answer, endpoint.Fail(ctx, endpoint.Connection, true, "the connection ended before the command's exit status came")
	}
	status := 0
	if exited {
		status = exit.ExitStatus()
	}
	answer.Status = &status
	if status != 0 {
		answer.Reason = ReasonStatus
	}
	return answer, nil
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
