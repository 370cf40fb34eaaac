package cli

import (
	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/export/s3"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/host/secret"
	"github.com/spoor-audit/spoor/internal/ui/days"
)

// SecretFlags adds --passphrase-file and --identity.
func SecretFlags(flags *pflag.FlagSet, f *secret.Flags) {
	flags.StringVar(&f.PassphraseFile, "passphrase-file", "", "read the passphrase from `FILE` instead of asking")
	flags.StringVar(&f.IdentityFile, "identity", "", "use the age identity in `FILE`: plain, encrypted or a plugin's")
}

// SecondSecretFlags adds --NAME-passphrase-file and --NAME-identity, for a
// command's second secret, which protects what.
func SecondSecretFlags(flags *pflag.FlagSet, f *secret.Flags, name, what string) {
	SecondPassphraseFlag(flags, f, name, what)
	f.PassphraseOnly = false
	flags.StringVar(&f.IdentityFile, f.Prefix+"identity", "", "protect "+what+" with the age identity in `FILE`")
}

// SecondPassphraseFlag is [SecondSecretFlags] for a secret that can only be a passphrase.
func SecondPassphraseFlag(flags *pflag.FlagSet, f *secret.Flags, name, what string) {
	f.Prefix = name + "-"
	f.PassphraseOnly = true
	flags.StringVar(&f.PassphraseFile, f.Prefix+"passphrase-file", "", "protect "+what+" with the passphrase in `FILE`")
}

// StoreFlags adds --store and the flags for reaching S3.
func StoreFlags(flags *pflag.FlagSet, o *stores.Options) {
	flags.StringArrayVar(&o.URLs, "store", nil, "a store's `URL`: a folder, or s3://BUCKET/PREFIX?endpoint=URL&region=R (default $"+stores.Variable+")")
	flags.StringVar(&o.Profile, "aws-profile", "", "the AWS profile `NAME` for S3 stores")
	flags.StringVar(&o.CAFile, "ca-file", "", "PEM `FILE` with the private CA of S3 stores")
	o.Timeout = s3.DefaultTimeout
	flags.Var((*days.Duration)(&o.Timeout), "store-timeout", "give each try of an S3 request this `DURATION`")
}
