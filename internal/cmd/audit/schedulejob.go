package audit

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/internal/audit/signingkey"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/hint"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/program"
	"github.com/spoor-audit/spoor/internal/host/schedule"
	"github.com/spoor-audit/spoor/internal/ui/exit"
)

// jobNameFor gives each journal a job of its own.
func jobNameFor(journal string) string {
	sum := sha256.Sum256([]byte(journal))
	return fmt.Sprintf("spoor-export-%x", sum[:4])
}

// buildJob spells out all that this run took from its folder and its shell.
func buildJob(cmd *cobra.Command, opts scheduleOptions, h home.Home, args []string) (job schedule.Job, err error) {
	if _, err := opts.export.stores.OpenSome(); err != nil {
		return job, err
	}
	executable, err := program.Path()
	if err != nil {
		return job, err
	}
	job = schedule.Job{Name: opts.name, Every: opts.every, Command: strings.Fields(cmd.Parent().CommandPath())}
	job.Command[0] = executable
	job.Command = append(job.Command, exportJobName)
	for _, path := range args {
		if path, err = filepath.Abs(path); err != nil {
			return job, err
		}
		job.Command = append(job.Command, path)
	}
	flags, err := passedOnFlags(opts)
	if err != nil {
		return job, err
	}
	job.Command = slices.Concat(job.Command, []string{"--home", string(h)}, flags, []string{"--" + fullStampFlag, h.Path(opts.name + ".last-full")})
	job.Env, err = jobEnvironment(opts.export)
	return job, err
}

func isTemporaryBuild(program string) bool {
	return strings.Contains(filepath.ToSlash(program), "/go-build")
}

// passedOnFlags repeats whichever of export's flags were given.
func passedOnFlags(opts scheduleOptions) (words []string, err error) {
	opts.exportFlags.VisitAll(func(flag *pflag.Flag) {
		var values []string
		switch list, isList := flag.Value.(pflag.SliceValue); {
		case flag.Name == "store":
			values = opts.export.stores.Named()
		case !flag.Changed:
		case isList:
			values = list.GetSlice()
		case flag.NoOptDefVal == flag.Value.String() && flag.NoOptDefVal != "":
			words = append(words, "--"+flag.Name)
		case flag.NoOptDefVal != "":
			words = append(words, "--"+flag.Name+"="+flag.Value.String())
		default:
			values = []string{flag.Value.String()}
		}
		for _, value := range values {
			if err == nil {
				value, err = lastingValue(flag, value)
				words = append(words, "--"+flag.Name, value)
			}
		}
	})
	return words, err
}

// lastingValue makes a flag's value mean the same in any folder. A flag whose
// help calls its value FILE or DIR takes a path.
func lastingValue(flag *pflag.Flag, value string) (string, error) {
	switch placeholder, _ := pflag.UnquoteUsage(flag); {
	case flag.Name == "store":
		location, err := stores.Parse(value)
		if location.IsS3() {
			return strings.TrimSpace(value), err
		}
		return location.Folder, err
	case flag.Name == "key" && signingkey.Plugin(value) != "":
		if ref, err := url.Parse(value); err == nil && ref.User != nil || strings.Contains(value, "pin-value=") {
			return "", exit.Usagef("--key seems to hold a password or a PIN, which the job must not; let the plugin read it from a file")
		}
	case flag.Name == "key" || placeholder == "FILE" || placeholder == "DIR":
		if err := signingkey.CheckRef(value); err != nil {
			return "", exit.With(exit.Usage, err)
		}
		return filepath.Abs(value)
	}
	return value, nil
}

func usesS3(opts exportOptions) bool {
	return slices.ContainsFunc(opts.stores.Named(), func(store string) bool {
		location, err := stores.Parse(store)
		return err == nil && location.IsS3()
	})
}

func usesNetwork(opts exportOptions) bool {
	return usesS3(opts) || opts.policy != "" || signingkey.Plugin(opts.key.Ref) != ""
}

// urlVariables are those that the job gets unless they have user information.
func urlVariables(opts exportOptions) []string {
	if !usesNetwork(opts) {
		return nil
	}
	return []string{
		"AWS_ENDPOINT_URL", "AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL_STS", "VAULT_ADDR",
		"HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy",
	}
}

func mayHoldPassword(address string) bool { return strings.Contains(address, "@") }

// jobEnvironment passes on only variables that are known to hold no secret.
func jobEnvironment(opts exportOptions) (env []string, err error) {
	if !usesNetwork(opts) {
		return nil, nil
	}
	add := func(name, value string) {
		if value != "" {
			env = append(env, name+"="+value)
		}
	}
	// A KMS plugin sees the variable, and not the flag.
	add("AWS_PROFILE", cmp.Or(opts.stores.Profile, os.Getenv("AWS_PROFILE")))
	for _, name := range []string{"AWS_REGION", "AWS_DEFAULT_REGION", "NO_PROXY", "no_proxy"} {
		add(name, os.Getenv(name))
	}
	for _, name := range urlVariables(opts) {
		if !mayHoldPassword(os.Getenv(name)) {
			add(name, os.Getenv(name))
		}
	}
	for _, name := range []string{"AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE", "SSL_CERT_FILE", "GOOGLE_APPLICATION_CREDENTIALS"} {
		path := os.Getenv(name)
		// Some people put a key's JSON in the place of its file's name.
		if _, err := os.Stat(path); err != nil {
			continue
		}
		if path, err = filepath.Abs(path); err != nil {
			return nil, err
		}
		add(name, path)
	}
	if plugin := signingkey.Plugin(opts.key.Ref); plugin != "" {
		path, err := exec.LookPath(plugin)
		if err != nil {
			return nil, hint.With(fmt.Errorf("the KMS plugin %s is not in $PATH", plugin), "install it first, so that the job can be told where it is")
		}
		add("PATH", filepath.Dir(path)+":"+schedule.BarePath)
	}
	return env, nil
}
