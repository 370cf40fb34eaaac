package audit

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/audit/trustfile"
	"github.com/spoor-audit/spoor/internal/audit/view/verdict"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

type proveOptions struct {
	stores                         stores.Options
	journal, trust, policy, output string
	json                           bool
}

func newProveCommand() *cobra.Command {
	var opts proveOptions
	cmd := &cobra.Command{
		Use:   "prove SEQUENCE",
		Short: "Write a proof that one record is in the newest stored checkpoint",
		Long: `Write a C2SP tlog-proof for one record: the record, still encrypted, its Merkle
path, and the store's newest checkpoint with its cosignatures. 'check-proof'
verifies it with only the trust file.`,
		Example: "  sp audit prove 97 --store s3://audit/spoor -o 97.tlog-proof",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return runProve(cmd, opts, args[0]) },
	}
	flags := cmd.Flags()
	cli.StoreFlags(flags, &opts.stores)
	flags.StringVar(&opts.journal, "journal", "", "read the home or journal folder at `PATH` (default the home)")
	flags.StringVar(&opts.trust, "trust", "", "the trust `FILE` (default the home's)")
	flags.StringVar(&opts.policy, "policy", "", "exit 4, with no proof, unless the checkpoint has the quorum of this tlog-policy `FILE`")
	flags.StringVarP(&opts.output, "output", "o", "", "write to `FILE` (default standard output)")
	flags.BoolVar(&opts.json, "json", false, "print one JSON object, which holds the proof")
	return cmd
}

func runProve(cmd *cobra.Command, opts proveOptions, argument string) error {
	// A result's body_ref names a record as activity:SEQUENCE.
	sequence, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(argument), "activity:"), 10, 64)
	if err != nil || sequence == 0 {
		return exit.Usagef("SEQUENCE must be a number from 1, not %q", argument)
	}
	if err := checkProofOutput(opts.output); err != nil {
		return err
	}
	var path []string
	if opts.journal != "" {
		path = append(path, opts.journal)
	}
	h, journal, err := exportSource(cmd, path)
	if err != nil {
		return err
	}
	opts.trust = cmp.Or(opts.trust, h.Trust())
	stored, err := readNewestCheckpoint(cmd, opts)
	if err != nil {
		return err
	}
	proof, err := proveRecord(journal, sequence, stored.Signed)
	if err != nil {
		return err
	}
	if stored.Shortfall != nil {
		return exit.With(exit.Short, hint.With(stored.Shortfall, "'sp audit export --policy FILE' asks the witnesses again"))
	}
	return opts.write(cmd.OutOrStdout(), sequence, proof.Encode())
}

// checkProofOutput keeps a slip after -o from destroying a key or the journal.
func checkProofOutput(path string) error {
	info, err := os.Stat(path)
	if err != nil || info.Mode().IsRegular() && info.Size() == 0 {
		return nil
	}
	if info.Mode().IsRegular() {
		if _, err := readProof(path); err == nil || errors.Is(err, checkpoint.ErrMalformed) {
			return nil
		}
	}
	return exit.Usagef("%s exists and is not a proof; choose another name", path)
}

func (o proveOptions) write(w io.Writer, sequence uint64, proof []byte) (err error) {
	if o.output != "" {
		err = file.Write(o.output, proof, 0o644)
	} else if !o.json {
		_, err = w.Write(proof)
	}
	if err != nil || !o.json {
		return err
	}
	return safetext.WriteJSON(w, struct {
		Sequence uint64 `json:"sequence"`
		File     string `json:"file,omitempty"`
		Proof    string `json:"proof"`
	}{sequence, o.output, string(proof)})
}

func readTrustAndPolicy(trustPath, policyPath string) (trust *checkpoint.Trust, policy *checkpoint.Policy, err error) {
	if trust, err = trustfile.Read(trustPath); err == nil && policyPath != "" {
		policy, err = trustfile.ReadPolicy(policyPath)
	}
	return trust, policy, err
}

// readNewestCheckpoint gives no verdict on the journal: a proof is about one
// record, and can be made from a journal that is damaged elsewhere.
func readNewestCheckpoint(cmd *cobra.Command, opts proveOptions) (*export.Stored, error) {
	opened, err := opts.stores.OpenSome()
	if err != nil {
		return nil, err
	}
	trust, policy, err := readTrustAndPolicy(opts.trust, opts.policy)
	if err != nil {
		return nil, err
	}
	stored := export.ReadNewest(cmd.Context(), opened, trust, policy)
	if len(stored.Findings) > 0 {
		return nil, contradicted(errors.New(verdict.Describe(stored.Findings[0])))
	}
	return stored, stores.Explain(stored.Err())
}

func proveRecord(dir string, sequence uint64, signed []byte) (*checkpoint.Proof, error) {
	c, err := checkpoint.Parse(signed)
	if err != nil {
		return nil, err
	}
	journal := os.DirFS(dir)
	head, err := chain.ReadHead(journal)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, hint.With(fmt.Errorf("no journal with a head at %s", dir), "name the journal with --journal, or run 'sp audit verify'")
	case err != nil:
	case head.Size < c.Size:
		return nil, contradicted(fmt.Errorf("the journal has %d records, and the stored checkpoint %d", head.Size, c.Size))
	case sequence > head.Size:
		return nil, hint.With(fmt.Errorf("there is no record %d: the journal ends at %d", sequence, head.Size), "'sp audit inspect' lists the records")
	case sequence > c.Size:
		return nil, hint.With(fmt.Errorf("record %d is in no checkpoint yet: the newest ends at %d", sequence, c.Size), "run 'sp audit export' first")
	}
	var proof *checkpoint.Proof
	if err == nil {
		proof, err = checkpoint.Prove(journal, sequence, signed)
	}
	if isAny(err, chain.ErrDamaged, chain.ErrMalformed, checkpoint.ErrBadProof) || chain.IsAbsent(err) {
		return nil, contradicted(fmt.Errorf("the journal does not match the stored checkpoint: %w", err))
	}
	return proof, err
}

func contradicted(err error) error {
	return exit.With(exit.Failure, hint.With(err, "'sp audit verify --store URL' says what happened"))
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
