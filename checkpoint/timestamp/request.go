package timestamp

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"math/big"

	rfc3161 "github.com/digitorus/timestamp"

	"github.com/spoor-audit/spoor/checkpoint"
)

// A Request asks for one token. It shows the authority only a hash.
type Request struct {
	// Query is the TimeStampReq, in DER.
	Query []byte

	checkpoint checkpoint.Checkpoint
	nonce      *big.Int
}

// NewRequest returns a request with a fresh nonce.
func NewRequest(c checkpoint.Checkpoint) (*Request, error) {
	nonce, err := rand.Int(rand.Reader, new(big.Int).Lsh(big.NewInt(1), 64))
	if err != nil {
		return nil, err
	}
	imprint := sha256.Sum256([]byte(c.Text()))
	request := rfc3161.Request{HashAlgorithm: crypto.SHA256, HashedMessage: imprint[:], Certificates: true, Nonce: nonce}
	query, err := request.Marshal()
	if err != nil {
		return nil, err
	}
	return &Request{Query: query, checkpoint: c, nonce: nonce}, nil
}

// Accept is [Parse] for the reply to this request, which must repeat its nonce.
func (r *Request) Accept(reply []byte) (Stamp, error) { return parse(reply, r.checkpoint, r.nonce) }
