package audit

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/internal/audit/evidence"
	"github.com/spoor-audit/spoor/internal/audit/signingkey"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/audit/view"
	"github.com/spoor-audit/spoor/internal/audit/view/casefile"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// reportOptions are the flags of verify that ask for a report.
type reportOptions struct {
	path string
	key  signingkey.Flags

	inputs []evidence.Input // as they were before the check
}

func (o *reportOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.path, "report", "", "also write a report for the case file to `FILE`, which ends in .html or .json")
	flags.StringVar(&o.key.Ref, "sign-key", "", "sign the report, in FILE.sig, with `REF`: a cosign or PEM key file, or a KMS key as PLUGIN://KEY")
	keyPasswordFlag(flags, &o.key)
}

func (o *reportOptions) format() string {
	return formatsByExtension[strings.ToLower(filepath.Ext(o.path))]
}

// prepare comes before the check, and returns only errors of usage.
func (o *reportOptions) prepare(req evidence.Request) error {
	switch {
	case o.key.Ref == "" && o.key.PasswordFile != "":
		return exit.Usagef("--key-password-file goes with --sign-key")
	case o.path == "" && o.key.Ref != "":
		return exit.Usagef("--sign-key signs a report; give --report too")
	case o.path == "":
		return nil
	case o.format() != view.HTML && o.format() != view.JSON:
		return exit.Usagef("the name after --report must end in .html or .json")
	}
	err := cmp.Or(signingkey.CheckRef(o.key.Ref),
		checkOutput(o.path, req.Source, "a report", func() bool { return casefile.IsReport(o.path) }),
		checkOutput(o.path+".sig", req.Source, "a signature", func() bool { return isSignature(o.path + ".sig") }))
	// The report repeats each URL, so one with a secret in it must not get that far.
	for _, url := range req.Stores.Named() {
		_, parseErr := stores.Parse(url)
		err = cmp.Or(err, parseErr)
	}
	if err != nil {
		return exit.With(exit.Usage, err)
	}
	o.inputs = req.Inputs()
	return nil
}

func isSignature(path string) bool {
	content, err := file.Read(path, 4<<10)
	if err == nil {
		_, err = base64.StdEncoding.DecodeString(string(content))
	}
	return err == nil
}

func (o *reportOptions) write(cmd *cobra.Command, args []string, req evidence.Request, verdict *evidence.Verdict) error {
	if o.path == "" {
		return nil
	}
	content, signature, err := o.render(cmd, args, req, verdict)
	if err == nil {
		err = file.Write(o.path, content, 0o644)
	}
	if err != nil {
		return fmt.Errorf("no report was written: %w", err)
	}
	if signature != nil {
		return file.Write(o.path+".sig", signature, 0o644)
	}
	// One that is there is of the report that this one replaces.
	if err := os.Remove(o.path + ".sig"); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (o *reportOptions) render(cmd *cobra.Command, args []string, req evidence.Request, verdict *evidence.Verdict) (content, signature []byte, err error) {
	// Otherwise the hashes would not be those of the bytes that were judged.
	if !slices.Equal(o.inputs, req.Inputs()) {
		return nil, nil, hint.With(errors.New("a file changed while it was checked"), "make a copy with 'sp audit snapshot', and verify that")
	}
	report, err := casefile.New(verdict, o.inputs, repeatCommand(cmd, args, req))
	if err != nil {
		return nil, nil, err
	}
	var examiner *signingkey.Examiner
	if o.key.Ref != "" {
		if examiner, err = o.key.OpenExaminer(cmd.Context()); err != nil {
			return nil, nil, err
		}
		report.SignerKey = examiner.PublicKey
	}
	if o.format() == view.HTML {
		content, err = report.HTML()
	} else {
		content, err = report.JSON()
	}
	if err == nil && examiner != nil {
		signature, err = examiner.Sign(cmd.Context(), content)
	}
	return content, signature, err
}

// repeatCommand spells out the path and the store that the environment gave, and
// leaves out the flags that write files.
func repeatCommand(cmd *cobra.Command, args []string, req evidence.Request) []string {
	words := strings.Fields(cmd.CommandPath())
	if len(args) == 0 {
		h, _ := cli.Home(cmd) // without one there is no verdict, and the report says why
		args = []string{string(h)}
	}
	path := args[0]
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	words = append(words, path)
	urls := req.Stores.Named()
	if req.Source.Bundle {
		urls = req.Stores.URLs // the store in the environment is not asked about a bundle
	}
	for _, url := range urls {
		words = append(words, "--store", url)
	}
	for _, name := range []string{"home", "trust", "policy", "tsa-ca", "max-lag", "aws-profile", "ca-file", "store-timeout"} {
		if flag := cmd.Flag(name); flag.Changed {
			words = append(words, "--"+name, flag.Value.String())
		}
	}
	return words
}
