package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	awsconfig "github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

const defaultProfile = "default"

// settings are a Config, completed from the AWS variables and files. They must be closed.
type settings struct {
	Config
	env awsconfig.EnvConfig

	configFile, credentialsFile profileFile

	profileName string
	profile     awsconfig.SharedConfig // zero if there is none of that name
}

func loadSettings(ctx context.Context, config Config) (*settings, error) {
	env, err := awsconfig.NewEnvConfig()
	if err != nil {
		return nil, fmt.Errorf("reading the AWS variables: %w", err)
	}
	s := &settings{Config: config, env: env, profileName: cmp.Or(config.Profile, env.SharedConfigProfile, defaultProfile)}
	err = s.loadProfile(ctx)
	if err != nil && !s.keysFromProfile() {
		// The profile's region and endpoint count even if its way to keys is broken.
		s.close()
		err = s.loadProfile(ctx, "source_profile", "credential_source", "web_identity_token_file", "sso_session")
	}
	if err != nil {
		s.close()
		return nil, err
	}
	s.Endpoint = cmp.Or(s.Endpoint, s.configuredEndpoint(ctx))
	s.Region = cmp.Or(s.Region, env.Region, s.profile.Region, "us-east-1")
	s.CAFile = cmp.Or(s.CAFile, env.CustomCABundle, s.profile.CustomCABundle)
	return s, nil
}

func (s *settings) close() {
	s.configFile.close()
	s.credentialsFile.close()
}

// loadProfile takes a missing profile for an empty one, since the keys may come from elsewhere.
func (s *settings) loadProfile(ctx context.Context, without ...string) (err error) {
	s.configFile, err = openProfileFile(cmp.Or(s.env.SharedConfigFile, awsconfig.DefaultSharedConfigFilename()), "profile ", without)
	if err != nil {
		return err
	}
	s.credentialsFile, err = openProfileFile(cmp.Or(s.env.SharedCredentialsFile, awsconfig.DefaultSharedCredentialsFilename()), "", without)
	if err != nil {
		return err
	}
	s.profile, err = awsconfig.LoadSharedConfigProfile(ctx, s.profileName, func(o *awsconfig.LoadSharedConfigOptions) {
		o.ConfigFiles = []string{s.configFile.path}
		o.CredentialsFiles = []string{s.credentialsFile.path}
	})
	if missing, ok := errors.AsType[awsconfig.SharedConfigProfileNotExistError](err); err == nil || ok && missing.Profile == s.profileName {
		return nil
	}
	return s.profileError(err)
}

func (s *settings) profileError(err error) error {
	return hinted{fmt.Errorf("the AWS profile %q: %w", s.profileName, err), "correct it in the AWS config or credentials file, or name another profile"}
}

// configuredEndpoint follows the order of the SDK's own S3 client.
func (s *settings) configuredEndpoint(ctx context.Context) string {
	// None of these getters can fail.
	if ignore, _, _ := awsconfig.GetIgnoreConfiguredEndpoints(ctx, []any{s.env, s.profile}); ignore {
		return ""
	}
	fromVariable, _, _ := s.env.GetServiceBaseEndpoint(ctx, "S3")
	fromServices, _, _ := s.profile.GetServiceBaseEndpoint(ctx, "S3")
	return cmp.Or(fromVariable, s.env.BaseEndpoint, fromServices, s.profile.BaseEndpoint)
}

// amazonHost returns S3's host in a region. The SDK shows its table of domains
// only through a service, and STS is the one that is linked anyway.
func amazonHost(region string) string {
	domain := "amazonaws.com"
	endpoint, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(context.Background(), sts.EndpointParameters{Region: aws.String(region)})
	if known, ok := strings.CutPrefix(endpoint.URI.Host, "sts."+region+"."); err == nil && ok {
		domain = known
	}
	return "s3." + region + "." + domain
}
