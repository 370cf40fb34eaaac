//go:build unix

package promises_test

import (
	"crypto/ed25519"
	"fmt"
	"net"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/spoor-audit/spoor/internal/testkit/must"
)

// startSSHServer answers every command alike, and runs none. It returns its
// part of a catalog.
func startSSHServer(t *testing.T) string {
	_, private, err := ed25519.GenerateKey(nil)
	must.OK(t, err)
	hostKey, err := ssh.NewSignerFromKey(private)
	must.OK(t, err)
	config := &ssh.ServerConfig{NoClientAuth: true}
	config.AddHostKey(hostKey)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.OK(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go answerSSH(conn, config)
		}
	}()
	return fmt.Sprintf(`
[hosts.build]
address = %q
user = "agent"
host_key = %q
credential = "build-ssh"
commands = ["uptime"]
diagnose = true

[commands.uptime]
argv = ["uptime"]
`, listener.Addr(), strings.TrimSpace(string(ssh.MarshalAuthorizedKey(hostKey.PublicKey()))))
}

// answerSSH leaves errors to the broker, whose result shows them.
func answerSSH(conn net.Conn, config *ssh.ServerConfig) {
	defer conn.Close()
	_, channels, global, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(global)
	for offer := range channels {
		channel, requests, err := offer.Accept()
		if err != nil {
			return
		}
		for request := range requests {
			_ = request.Reply(request.Type == "exec", nil)
			if request.Type == "exec" {
				fmt.Fprintln(channel, "up 3 days")
				_, _ = channel.SendRequest("exit-status", false, ssh.Marshal(struct{ Status uint32 }{0}))
				channel.Close()
			}
		}
	}
}
