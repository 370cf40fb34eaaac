package audit

import (
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/checkpoint/timestamp"
	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

type checkProofOptions struct {
	trust, policy, tsaCA string
	json                 bool
}

func newCheckProofCommand() *cobra.Command {
	var opts checkProofOptions
	cmd := &cobra.Command{
		Use:   "check-proof FILE",
		Short: "Check a proof that one record is in a signed checkpoint",
		Long: `Check a proof that 'prove' wrote. This needs no journal, no store and no secret.

Whoever holds the checkpoint key can sign any history. With --policy, the
checkpoint must also be one that the witnesses saw. With --tsa-ca, it must have a
timestamp, which says by when the record existed.`,
		Example: "  sp-audit check-proof 97.tlog-proof --trust trust.json --policy witnesses.policy",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return runCheckProof(cmd, opts, args[0]) },
	}
	cmd.Flags().StringVar(&opts.trust, "trust", "", "the trust `FILE` (default the home's)")
	cmd.Flags().StringVar(&opts.policy, "policy", "", "demand the witness quorum of this tlog-policy `FILE`")
	tsaCAFlag(cmd.Flags(), &opts.tsaCA)
	cmd.Flags().BoolVar(&opts.json, "json", false, "print the verdict as one JSON object")
	return cmd
}

// A proofVerdict describes the record only if the proof is valid.
type proofVerdict struct {
	Valid bool `json:"valid"`
	*provenRecord
	Error string `json:"error,omitempty"`
}

type provenRecord struct {
	Origin    string        `json:"origin"`
	Sequence  uint64        `json:"sequence"`
	Time      time.Time     `json:"time"`
	Kind      string        `json:"kind"`
	Digest    string        `json:"digest"`
	Size      uint64        `json:"checkpoint_size"`
	Root      string        `json:"checkpoint_root"`
	Witnesses []cosignedRow `json:"witnesses"`
	Checked   struct {
		Identity  bool `json:"identity"`
		Witnesses bool `json:"witnesses"`
	} `json:"checked"`
	// Timestamped is nil without --tsa-ca, and 0 if no timestamp counts.
	Timestamped *uint64   `json:"timestamped_through,omitempty"`
	ExistedBy   time.Time `json:"existed_by,omitzero"`
	Notes       []string  `json:"notes,omitempty"`

	carriesTimestamp bool
}

type cosignedRow struct {
	Name string    `json:"name"`
	Time time.Time `json:"time"`
}

func runCheckProof(cmd *cobra.Command, opts checkProofOptions, path string) error {
	record, err := checkProof(cmd, opts, path)
	code := exit.OK
	switch {
	case errors.Is(err, checkpoint.ErrMalformed), errors.Is(err, checkpoint.ErrBadProof), errors.Is(err, checkpoint.ErrBadSignature), errors.Is(err, checkpoint.ErrOtherLog),
		errors.Is(err, timestamp.ErrBadToken):
		code, err = exit.Failure, hint.With(err, "do not rely on it; if the trust file is the right one, ask for a new proof")
	case errors.Is(err, checkpoint.ErrNoQuorum), errors.Is(err, timestamp.ErrNoToken):
		code = exit.Short
	case errors.Is(err, checkpoint.ErrUnknownSigner):
		code, err = exit.NoVerdict, hint.With(err, "if the log's key was rotated, use the newer trust file")
	case err != nil:
		code = exit.NoVerdict
	}
	switch out := cmd.OutOrStdout(); {
	case opts.json:
		if failed := safetext.WriteJSON(out, proofVerdict{record != nil, record, explainOrEmpty(err)}); err == nil {
			return failed
		}
	case record != nil:
		record.writeText(out)
	case code == exit.Failure:
		fmt.Fprintln(out, "proof: invalid")
	}
	return exit.With(code, err)
}

// checkProof returns the record with [checkpoint.ErrNoQuorum] and [timestamp.ErrNoToken] too.
func checkProof(cmd *cobra.Command, opts checkProofOptions, path string) (*provenRecord, error) {
	trustPath, err := trustPathOf(cmd, opts.trust)
	if err != nil {
		return nil, err
	}
	trusted, policy, err := trust.ReadWithPolicy(trustPath, opts.policy)
	if err != nil {
		return nil, err
	}
	roots, err := trust.ReadTSARoots(opts.tsaCA)
	if err != nil {
		return nil, err
	}
	proof, err := evidence.ReadProof(path)
	if err != nil {
		return nil, err
	}
	c, err := proof.Check(trusted)
	if err != nil {
		return nil, err
	}
	r := proof.Record
	record := &provenRecord{
		Origin: c.Origin, Sequence: r.Sequence(), Time: time.Unix(0, r.Time()).UTC(), Kind: r.Kind().String(), Digest: r.Digest().String(),
		Size: c.Size, Root: c.Root.String(), Witnesses: []cosignedRow{},
	}
	record.Checked.Identity, record.Checked.Witnesses = opts.trust != "", policy != nil
	undated := record.date(proof, roots)
	if errors.Is(undated, timestamp.ErrBadToken) {
		return nil, undated
	}
	if policy == nil {
		return record, undated
	}
	cosignatures, err := policy.Check(proof.Signed)
	if err != nil && !errors.Is(err, checkpoint.ErrNoQuorum) {
		return nil, err
	}
	for _, cosignature := range cosignatures {
		record.Witnesses = append(record.Witnesses, cosignedRow{cosignature.Witness, cosignature.Time})
	}
	return record, errors.Join(err, undated)
}

func (r *provenRecord) date(proof *checkpoint.Proof, roots []*x509.Certificate) error {
	if len(roots) == 0 {
		r.carriesTimestamp = len(timestamp.Attached(proof.Signed)) > 0
		return nil
	}
	stamp, notes, err := evidence.DateProof(proof, roots)
	r.Timestamped = &stamp.Size
	r.ExistedBy = stamp.Time
	r.Notes = notes
	return err
}

func (r *provenRecord) writeText(w io.Writer) {
	printSafe(w, "proof: valid")
	printSafe(w, "origin: %s", r.Origin)
	printSafe(w, "sequence: %d", r.Sequence)
	printSafe(w, "time: %s", r.Time.Format(time.RFC3339))
	printSafe(w, "kind: %s", r.Kind)
	printSafe(w, "digest: %s", r.Digest)
	printSafe(w, "checkpoint: size %d, root %s", r.Size, r.Root)
	for _, witness := range r.Witnesses {
		printSafe(w, "witness %s: cosigned at %s", witness.Name, witness.Time.Format(time.RFC3339))
	}
	if !r.ExistedBy.IsZero() {
		printSafe(w, "timestamp: existed by %s", r.ExistedBy.Format(time.RFC3339))
	} else if r.carriesTimestamp {
		printSafe(w, "timestamp: not checked (give --tsa-ca)")
	}
	if !r.Checked.Witnesses {
		printSafe(w, "witnesses: not checked (give --policy)")
	}
	if !r.Checked.Identity {
		printSafe(w, "identity: not checked (give --trust a copy kept off this machine)")
	}
	printFindingsAndNotes(w, nil, r.Notes)
}
