package s3

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
)

// A process is a profile's credential_process. The SDK's own provider is not used:
// it needs a shell, which the AWS command line does not, waits past its deadline
// for the program's children, and quotes the output, keys included, in its errors.
type process struct {
	command string
	timeout time.Duration
}

// Retrieve implements [aws.CredentialsProvider].
func (p process) Retrieve(ctx context.Context) (aws.Credentials, error) {
	words := splitCommand(p.command)
	if len(words) == 0 {
		return aws.Credentials{}, processError("is empty")
	}
	ctx, cancel := context.WithTimeout(ctx, p.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	// It may ask for a password or a code.
	cmd.Stdin = os.Stdin
	cmd.Stderr = os.Stderr
	cmd.WaitDelay = time.Second / 2
	output, err := cmd.Output()
	var answer processcreds.CredentialProcessResponse
	switch {
	case ctx.Err() != nil:
		return aws.Credentials{}, processError("did not end within %s", p.timeout)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay): // it may leave an agent running
		return aws.Credentials{}, processError("failed: %w", err)
	case json.Unmarshal(output, &answer) != nil || answer.AccessKeyID == "" || answer.SecretAccessKey == "":
		return aws.Credentials{}, processError("printed something other than JSON with AccessKeyId and SecretAccessKey")
	}
	return aws.Credentials{
		AccessKeyID: answer.AccessKeyID, SecretAccessKey: answer.SecretAccessKey, SessionToken: answer.SessionToken,
		CanExpire: answer.Expiration != nil, Expires: aws.ToTime(answer.Expiration),
	}, nil
}

func processError(format string, args ...any) error {
	return hinted{fmt.Errorf("the credential_process "+format, args...), "run the profile's credential_process by hand"}
}

// splitCommand splits at spaces outside quotes. A backslash is no escape, since
// paths on Windows have them.
func splitCommand(command string) []string {
	// The SDK has stripped the quotes if they were around the whole line.
	if _, err := exec.LookPath(command); err == nil {
		return []string{command}
	}
	const quoted = `"([^"]*)"|'([^']*)'`
	words := regexp.MustCompile(`(`+quoted+`|\S)+`).FindAllString(command, -1)
	unquote := regexp.MustCompile(quoted)
	for i, word := range words {
		words[i] = unquote.ReplaceAllString(word, "$1$2")
	}
	return words
}

// keepQuotes returns a credential_process line's value so that the SDK reads it
// whole. That strips a quote from each end, even if the two are not a pair.
func keepQuotes(value string) string {
	command := strings.TrimSpace(regexp.MustCompile(`[ \t][#;].*`).ReplaceAllString(value, ""))
	if regexp.MustCompile(`^(".*".*"|'.*'.*')$`).MatchString(command) {
		return " '" + command + "'"
	}
	return value
}
