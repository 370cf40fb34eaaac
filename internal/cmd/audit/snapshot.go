package audit

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/ui/exit"
	"github.com/spoor-audit/spoor/internal/ui/safetext"
)

type snapshotOptions struct {
	output string
	json   bool
}

func newSnapshotCommand() *cobra.Command {
	var opts snapshotOptions
	cmd := &cobra.Command{
		Use:   "snapshot [PATH] -o FILE.zip",
		Short: "Copy a journal into one zip file, even while the broker writes",
		Long: `Copy the head, the segments and the trust file as they are at one moment. The copy
holds no key and no vault, and every command that reads a journal takes it.
PATH is a home, a journal folder or an archive of one, and defaults to the home.

The copy is then verified. A damaged journal is copied as it is, with exit code 1.`,
		Example: "  sp audit snapshot -o laptop.zip\n  sp-audit snapshot /mnt/image/spoor -o laptop.zip --json",
		Args:    cobra.MaximumNArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return runSnapshot(cmd, args, opts) },
	}
	cmd.Flags().StringVarP(&opts.output, "output", "o", "", "the zip `FILE` to write, which must be new")
	cmd.Flags().BoolVar(&opts.json, "json", false, "print the result as one JSON object")
	return cmd
}

func runSnapshot(cmd *cobra.Command, args []string, opts snapshotOptions) error {
	if !strings.EqualFold(filepath.Ext(opts.output), ".zip") {
		return exit.Usagef("name the file to write with -o, ending in .zip")
	}
	source, err := locateJournal(cmd, args)
	if err != nil {
		return err
	}
	if err := checkOutput(opts.output, source, "the snapshot", nil); err != nil {
		return err
	}
	snapshot, err := source.Snapshot(opts.output)
	if err != nil {
		return err
	}
	verdict, err := checkShowingProgress(cmd, evidence.Request{Source: snapshot, Offline: true})
	if err != nil {
		return fmt.Errorf("the snapshot was written, but gets no verdict: %w", err)
	}
	verdict.NoVerdict = errors.Join(verdict.NoVerdict, opts.report(cmd.OutOrStdout(), verdict))
	return verdict.Exit()
}

func (o snapshotOptions) report(w io.Writer, verdict *evidence.Verdict) error {
	written := evidence.HashFile("snapshot", o.output)
	if written.Error != "" {
		return errors.New(written.Error)
	}
	if !o.json {
		fmt.Fprintf(w, "snapshot: %s\nbytes: %d\nsha256: %s\n", safetext.Line(o.output), written.Size, written.SHA256)
		return verdict.WriteText(w)
	}
	var encoded bytes.Buffer
	if err := verdict.WriteJSON(&encoded); err != nil {
		return err
	}
	return safetext.WriteJSON(w, struct {
		File    string          `json:"file"`
		Size    int64           `json:"size"`
		SHA256  string          `json:"sha256"`
		Verdict json.RawMessage `json:"verdict"`
	}{o.output, written.Size, written.SHA256, encoded.Bytes()})
}
