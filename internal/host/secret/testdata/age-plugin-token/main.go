// Command age-plugin-token acts like a hardware key. Its identities hold only a
// public key, and the private one is in $TOKEN_DEVICE while it is "plugged in".
package main

import (
	"errors"
	"log"
	"os"

	"filippo.io/age"
	"filippo.io/age/plugin"
)

func main() {
	p, err := plugin.New("token")
	if err != nil {
		log.Fatal(err)
	}
	recipient := func(data []byte) (age.Recipient, error) { return age.ParseX25519Recipient(string(data)) }
	p.HandleRecipient(recipient)
	p.HandleIdentityAsRecipient(recipient)
	p.HandleIdentity(func([]byte) (age.Identity, error) { return device{p}, nil })
	os.Exit(p.Main())
}

type device struct{ *plugin.Plugin }

func (d device) Unwrap(stanzas []*age.Stanza) ([]byte, error) {
	key, err := age.ParseX25519Identity(os.Getenv("TOKEN_DEVICE"))
	if err != nil {
		return nil, errors.New("the token is not plugged in")
	}
	if pin := os.Getenv("TOKEN_PIN"); pin != "" {
		if typed, err := d.RequestValue("Token PIN:", true); err != nil || typed != pin {
			return nil, errors.New("wrong PIN")
		}
	}
	return key.Unwrap(stanzas)
}
