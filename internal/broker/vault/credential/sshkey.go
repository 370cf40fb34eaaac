package credential

import (
	"crypto/ed25519"
	"encoding/pem"
	"strings"

	"golang.org/x/crypto/ssh"
)

// GenerateSSHKey returns a new Ed25519 private key in OpenSSH's form.
func GenerateSSHKey() ([]byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	block, err := ssh.MarshalPrivateKey(key, "")
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(block), nil
}

// AuthorizedKey returns the line for a server's authorized_keys, which denies
// the key a terminal and every kind of forwarding. It is empty for other kinds.
func (c Credential) AuthorizedKey(id string) string {
	signer, err := c.Signer()
	if err != nil || c.Kind != SSH {
		return ""
	}
	return "restrict " + strings.TrimSpace(string(ssh.MarshalAuthorizedKey(signer.PublicKey()))) + " spoor:" + id
}
