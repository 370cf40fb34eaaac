package credential

import (
	"crypto/tls"
	"errors"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/spoor-audit/spoor/internal/redact"
)

// MayGoTo reports whether the pins allow a normalized HOST:PORT.
func (c Credential) MayGoTo(host string) bool {
	return len(c.Hosts) == 0 || slices.Contains(c.Hosts, host)
}

// UserAndPassword returns the two halves of basic authentication. Without a
// User the secret holds both, which suits services whose key is the user name.
func (c Credential) UserAndPassword() (user, password string) {
	if c.User != "" {
		return c.User, string(c.Secret)
	}
	user, password, _ = strings.Cut(string(c.Secret), ":")
	return user, password
}

// KeyPair returns a client certificate with its key.
func (c Credential) KeyPair() (tls.Certificate, error) {
	return tls.X509KeyPair([]byte(c.Certificate), []byte(c.Secret))
}

// Signer returns an SSH key.
func (c Credential) Signer() (ssh.Signer, error) {
	signer, err := ssh.ParsePrivateKey([]byte(c.Secret))
	if locked := new(*ssh.PassphraseMissingError); errors.As(err, locked) {
		return nil, errors.New("the SSH key has a passphrase; use --generate, or remove it from a copy with 'ssh-keygen -p'")
	} else if err != nil {
		return nil, errors.New("the secret is not an SSH private key in OpenSSH or PEM form; use --generate to make one")
	}
	return signer, nil
}

// Teach tells a redactor all that must not be seen of c.
func (c Credential) Teach(r *redact.Redactor) {
	// A password as short as this is a filler, as in "APIKEY:X".
	const filler = 1
	// A key's last line can be too short to tell from other text.
	const keyLine = 16
	switch c.Kind {
	case SSH, ClientCert:
		// A key is never sent, and some of its parts are public.
		for line := range strings.FieldsSeq(string(c.Secret)) {
			if len(line) >= keyLine && !strings.Contains(line, "-----") {
				r.AddWhole(line)
			}
		}
	case Basic:
		user, password := c.UserAndPassword()
		r.AddWhole(user + ":" + password)
		if c.User == "" && (len(password) <= filler || len(user) >= 2*keyLine) {
			r.Add(user)
		}
		if c.User != "" || len(password) > filler {
			r.Add(password)
		}
	default:
		r.Add(string(c.Secret), string(c.SessionToken))
	}
}
