package credential

import (
	"crypto/ed25519"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/spoor-audit/spoor/internal/broker/action/redact"
	"github.com/spoor-audit/spoor/internal/testkit/testcert"
)

func TestASecretDoesNotPrint(t *testing.T) {
	c := Credential{Secret: "hunter2", SessionToken: "hunter2"}
	if text := fmt.Sprintf("%v %+v %#v %s %q %x", c, &c, c, c.Secret, c.Secret, c.Secret); strings.Contains(text, "hunter2") || strings.Contains(text, "68756e") {
		t.Error(text)
	}
}

func TestSecretsAsPeopleSaveThem(t *testing.T) {
	for _, saved := range []string{"abc123", "abc123\n", "abc123\r\n", "\ufeffabc123\r\n\r\n", "  abc123 \n", "Bearer abc123\n", "\xff\xfea\x00b\x00c\x001\x002\x003\x00\r\x00\n\x00"} {
		c := Credential{Kind: Bearer}
		if err := c.SetSecret([]byte(saved)); err != nil || c.Secret != "abc123" {
			t.Errorf("%q became %q, %v", saved, string(c.Secret), err)
		}
	}
	key, err := GenerateSSHKey()
	if err != nil {
		t.Fatal(err)
	}
	c := Credential{Kind: SSH}
	if err := c.SetSecret([]byte("\ufeff\r\n  " + strings.ReplaceAll(string(key), "\n", " \r\n  "))); err != nil || string(c.Secret) != string(key) {
		t.Fatalf("an indented key: %v", err)
	}
	if _, comment, options, _, err := ssh.ParseAuthorizedKey([]byte(c.AuthorizedKey("build"))); err != nil || comment != "spoor:build" || fmt.Sprint(options) != "[restrict]" {
		t.Errorf("authorized_keys line %q: %v", c.AuthorizedKey("build"), err)
	}
}

func TestBadSecretsAreExplainedAndNotQuoted(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(nil)
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("x"))
	if err != nil {
		t.Fatal(err)
	}
	certificate, _ := testcert.New(t, "one")
	_, otherKey := testcert.New(t, "other")
	for _, test := range []struct {
		kind         Kind
		secret, want string
	}{
		{Bearer, " \n", "empty"},
		{Bearer, "hunter2\nX-Other: 1", "one line"},
		{Bearer, "Token hunter2", "--prefix"},
		{Basic, "hunter2", "--user"},
		{SSH, "ssh-ed25519 hunter2", "--generate"},
		{SSH, string(pem.EncodeToMemory(locked)), "passphrase"},
		{ClientCert, certificate, "private key"},
		{ClientCert, otherKey, "--certificate-file"},
		{ClientCert, certificate + otherKey, "does not fit"},
	} {
		c := Credential{Kind: test.kind}
		if err := c.SetSecret([]byte(test.secret)); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s %q: got %v, want %q", test.kind, test.secret, err, test.want)
		}
	}
}

func TestSettings(t *testing.T) {
	for want, c := range map[string]Credential{
		"--approve":       {Kind: Bearer, Approve: "always"},
		"header's name":   {Kind: Header, Name: "host"},
		"parameter's":     {Kind: Query},
		"control":         {Kind: Header, Name: "X-Key", Prefix: "a\r\nb"},
		"colon":           {Kind: Basic, User: "a:b"},
		"--region":        {Kind: SigV4, User: "AKID", Service: "s3"},
		"--client-id":     {Kind: OAuth2},
		"https://":        {Kind: OAuth2, User: "id", OAuth: &OAuth{TokenURL: "http://example.com/token"}},
		"user or passwor": {Kind: OAuth2, User: "id", OAuth: &OAuth{TokenURL: "https://a:b@example.com/token"}},
	} {
		if c.Approve == "" {
			c.Approve = PerCall
		}
		if err := c.CheckSettings(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", c, err, want)
		}
	}
}

func TestACAFileGivesUpOnlyItsCertificates(t *testing.T) {
	certificate, key := testcert.New(t, "ca")
	der, _ := pem.Decode([]byte(certificate))
	for content, want := range map[string]string{"subject=ca\n" + key + certificate: certificate, string(der.Bytes): certificate, key: ""} {
		file := filepath.Join(t.TempDir(), "ca.pem")
		if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := ReadCertificates(file); got != want || (err == nil) != (want != "") {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

func TestTeach(t *testing.T) {
	key, err := GenerateSSHKey()
	if err != nil {
		t.Fatal(err)
	}
	sshKey := Credential{Kind: SSH, Secret: Secret(key)}
	var r redact.Redactor
	for _, c := range []Credential{
		{Kind: Basic, User: "deployer", Secret: "pw9"}, {Kind: Basic, Secret: "key_AbC123dEf456:X"}, sshKey,
		{Kind: SigV4, User: "AKIDEXAMPLE", Secret: "aws-Secret-0123456789", SessionToken: "aws-Session-9876543210"},
	} {
		c.Teach(&r)
	}
	for text, want := range map[string]bool{
		base64.StdEncoding.EncodeToString([]byte("deployer:pw9")): true, "pw9": true, "key_AbC123dEf456": true,
		"aws-Secret-0123456789": true, "aws-Session-9876543210": true, strings.Split(string(key), "\n")[4]: true,
		"deployer": false, "X": false, sshKey.AuthorizedKey("id"): false,
	} {
		if r.Contains(text) != want {
			t.Errorf("Contains(%q) = %v", text, !want)
		}
	}
}
