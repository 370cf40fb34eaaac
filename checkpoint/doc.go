// Package checkpoint signs and checks statements about a journal that are
// meant to be kept somewhere else.
//
// A checkpoint (c2sp.org/tlog-checkpoint) is a signed note
// (c2sp.org/signed-note) of exactly three lines: the log's origin, its number
// of records, and the RFC 6962 root over their digests.
//
//	example.com/laptop
//	184
//	Jx5kZ0c2m1P0b4cJXo1n9QnVq3m0cW3uYl3o0bqkq8A=
//
//	— example.com/laptop 5bR0…
//
// Functions come in pairs, one to make a statement and one to check it:
//
//	Signer.Sign        Trust.Open        a checkpoint
//	Signer.SignText    Trust.OpenText    any other note by the log
//	ProveConsistency   CheckConsistency  a log extends an earlier one
//	Prove              Proof.Check       a record is in a log (c2sp.org/tlog-proof)
//
// A [Trust] names one log and its keys. A [Policy] (c2sp.org/tlog-policy) names
// the witnesses whose cosignatures (c2sp.org/tlog-cosignature) a checkpoint needs.
//
// This package opens no file and no connection. The subpackage sigstore signs
// with cosign's key files and with KMS plugins, and timestamp checks RFC 3161 tokens.
package checkpoint

import "errors"

var (
	// ErrMalformed means that bytes are not a note, a checkpoint or a proof.
	ErrMalformed = errors.New("malformed")
	// ErrNotProof means that bytes do not even claim to be a proof of this version.
	ErrNotProof = errors.New("not a " + proofHeader + " file")
	// ErrOtherLog means that a checkpoint or a key names another origin.
	ErrOtherLog = errors.New("belongs to another log")
	// ErrUnknownSigner means that no trusted key signed a note. The note may be
	// sound, and the list of keys out of date.
	ErrUnknownSigner = errors.New("not signed by a known key")
	// ErrBadSignature means that a signature names a known key and is wrong.
	ErrBadSignature = errors.New("bad signature")
	// ErrBadProof means that a proof does not lead to the checkpoint's root.
	ErrBadProof = errors.New("the proof does not match the checkpoint")
	// ErrNoQuorum means that a checkpoint lacks signatures that a policy demands.
	ErrNoQuorum = errors.New("the witness policy is not met")
)
