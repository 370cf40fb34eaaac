// Command sigstore-kms-pemfile is a KMS plugin for tests. The key behind
// pemfile://PATH is the PEM file at PATH. A file whose first line is "mute" or
// "hang" makes the plugin do that when it is asked to sign.
package main

import (
	"bytes"
	"crypto"
	"errors"
	"io"
	"os"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"
	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/sigstore/sigstore/pkg/signature/kms"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/common"
	"github.com/sigstore/sigstore/pkg/signature/kms/cliplugin/handler"
)

// key has only the two methods that a checkpoint signer may call.
type key struct {
	kms.SignerVerifier
	signer signature.Signer
}

func (k key) PublicKey(...signature.PublicKeyOption) (crypto.PublicKey, error) {
	return k.signer.PublicKey()
}

func (k key) SignMessage(message io.Reader, _ ...signature.SignOption) ([]byte, error) {
	return k.signer.SignMessage(message)
}

func main() {
	if err := serve(); err != nil {
		_ = handler.WriteErrorResponse(os.Stdout, err)
		os.Exit(1)
	}
}

func serve() error {
	args, err := handler.GetPluginArgs(os.Args)
	if err != nil {
		return err
	}
	if os.Args[1] != common.ProtocolVersion {
		return errors.New("unknown protocol version")
	}
	file, err := os.ReadFile(args.InitOptions.KeyResourceID)
	if err != nil {
		return err
	}
	if args.MethodName == common.SignMessageMethodName {
		if bytes.HasPrefix(file, []byte("mute\n")) {
			return handler.WriteResponse(os.Stdout, &common.PluginResp{})
		}
		if bytes.HasPrefix(file, []byte("hang\n")) {
			time.Sleep(time.Hour)
		}
	}
	private, err := cryptoutils.UnmarshalPEMToPrivateKey(file, nil)
	if err != nil {
		return err
	}
	signer, err := signature.LoadSigner(private, args.InitOptions.HashFunc)
	if err != nil {
		return err
	}
	_, err = handler.Dispatch(os.Stdout, os.Stdin, args, key{signer: signer})
	return err
}
