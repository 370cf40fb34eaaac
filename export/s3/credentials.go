package s3

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"
)

// A CredentialSource says where the keys for a store come from.
type CredentialSource string

// The sources.
const (
	// Configured keys come from the AWS variables or a profile. A metadata service
	// is asked only if the profile names it as its credential_source.
	Configured CredentialSource = ""
	// Instance keys come from a web identity token, or from the metadata service
	// of a container or an EC2 instance.
	Instance CredentialSource = "instance"
	// Anonymous requests are not signed.
	Anonymous CredentialSource = "anonymous"
)

// sessionName is what CloudTrail shows for a role, unless the user names another.
const sessionName = "spoor"

// keysTimeout bounds the wait for keys, in which a person may have to type a code.
func keysTimeout(timeout time.Duration) time.Duration { return 3 * timeout }

// renewEarly keeps keys from expiring while a request is on its way.
func renewEarly(o *aws.CredentialsCacheOptions) { o.ExpiryWindow = time.Minute }

func (s *settings) keysFromProfile() bool {
	return s.Credentials == Configured && (s.Profile != "" || !s.env.Credentials.HasKeys())
}

// credentials follows the AWS command line's order: a profile that was asked for
// by name, the variables, then $AWS_PROFILE or the default profile. It is nil for
// anonymous requests.
func (s *settings) credentials(ctx context.Context, client *http.Client, ca []byte) (aws.CredentialsProvider, error) {
	switch {
	case s.Credentials == Anonymous:
		return nil, nil
	case s.Credentials == Instance:
		provider, err := s.instanceCredentials(client)
		return aws.NewCredentialsCache(provider, renewEarly), err
	case !s.keysFromProfile():
		return credentials.StaticCredentialsProvider{Value: s.env.Credentials}, nil
	case s.Profile == "" && os.Getenv("AWS_ACCESS_KEY_ID")+os.Getenv("AWS_SECRET_ACCESS_KEY") != "":
		return nil, errors.New("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")
	}
	if err := s.checkProfileNamesKeys(); err != nil {
		return nil, err
	}
	return s.profileCredentials(ctx, client, ca)
}

// firstProfile returns the one with which a chain of roles begins.
func (s *settings) firstProfile() *awsconfig.SharedConfig {
	p := &s.profile
	for p.Source != nil {
		p = p.Source
	}
	return p
}

// checkProfileNamesKeys stops the SDK from falling back on a metadata service,
// as it does for a profile that names no source.
func (s *settings) checkProfileNamesKeys() error {
	switch p := s.firstProfile(); {
	case p.Credentials.HasKeys() || cmp.Or(p.CredentialProcess, p.SSORoleName, p.LoginSession, p.WebIdentityTokenFile, p.CredentialSource) != "":
		return nil
	case p.RoleARN != "":
		return fmt.Errorf("the AWS profile %q has a role_arn but no source_profile", p.Profile)
	case p.Profile != "":
		return fmt.Errorf("the AWS profile %q has no pair of keys, credential_process or SSO role", p.Profile)
	case s.profileName != defaultProfile:
		return fmt.Errorf("there is no AWS profile %q in the AWS config and credentials files", s.profileName)
	}
	return errors.New("no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, name a profile, or add credentials=instance to the store's URL")
}

func (s *settings) profileCredentials(ctx context.Context, client *http.Client, ca []byte) (aws.CredentialsProvider, error) {
	options := []func(*awsconfig.LoadOptions) error{
		awsconfig.WithSharedConfigProfile(s.profileName),
		awsconfig.WithSharedConfigFiles([]string{s.configFile.path}),
		awsconfig.WithSharedCredentialsFiles([]string{s.credentialsFile.path}),
		awsconfig.WithRegion(s.Region),
		awsconfig.WithLogger(logging.Nop{}),
		// The mode "auto" would ask the metadata service where it is.
		awsconfig.WithDefaultsMode(aws.DefaultsModeLegacy),
		// The SDK takes a private CA only with a client of its own type.
		awsconfig.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(s.Timeout).WithTransportOptions(func(t *http.Transport) {
			if ours := client.Transport.(*http.Transport).TLSClientConfig; ours != nil {
				t.TLSClientConfig.RootCAs = ours.RootCAs
			}
		})),
		awsconfig.WithCredentialsCacheOptions(renewEarly),
		awsconfig.WithAssumeRoleCredentialOptions(adjustRole),
	}
	if ca != nil {
		options = append(options, awsconfig.WithCustomCABundle(bytes.NewReader(ca)))
	}
	loaded, err := awsconfig.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, s.profileError(err)
	}
	if p := s.firstProfile(); p.CredentialProcess != "" && !p.Credentials.HasKeys() && p.SSORoleName == "" {
		return s.throughProcess(loaded, &s.profile), nil
	}
	return loaded.Credentials, nil
}

// throughProcess rebuilds a profile's chain of roles on a [process].
func (s *settings) throughProcess(base aws.Config, p *awsconfig.SharedConfig) aws.CredentialsProvider {
	if p.Source == nil {
		base.Credentials = aws.NewCredentialsCache(process{p.CredentialProcess, keysTimeout(s.Timeout)}, renewEarly)
	} else {
		base.Credentials = s.throughProcess(base, p.Source)
	}
	if p.RoleARN == "" {
		return base.Credentials
	}
	role := stscreds.NewAssumeRoleProvider(sts.NewFromConfig(base), p.RoleARN, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName = p.RoleSessionName
		if p.ExternalID != "" {
			o.ExternalID = &p.ExternalID
		}
	}, adjustRole)
	return aws.NewCredentialsCache(role, renewEarly)
}

func adjustRole(o *stscreds.AssumeRoleOptions) {
	o.RoleSessionName = cmp.Or(o.RoleSessionName, sessionName)
	o.SerialNumber = nil // no code is asked for, and the role may not demand one
}
