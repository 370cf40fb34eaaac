package s3

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"gopkg.in/ini.v1"

	"github.com/spoor-audit/spoor/internal/host/file"
)

// A CredentialSource says where the keys for a store come from.
type CredentialSource string

// The sources.
const (
	// Configured keys come from the AWS variables or a profile.
	Configured CredentialSource = ""
	// Instance keys come from a web identity token, or from the metadata service
	// of a container or an EC2 instance. No other source asks such a service.
	Instance CredentialSource = "instance"
	// Anonymous requests are not signed.
	Anonymous CredentialSource = "anonymous"
)

const maxProfileFileBytes = 4 << 20

// settings are a Config completed from the AWS variables and files.
type settings struct {
	endpoint, region, caFile string

	profile  string
	profiles map[string]map[string]string
}

func loadSettings(config Config) (*settings, error) {
	s := &settings{profile: cmp.Or(config.Profile, os.Getenv("AWS_PROFILE"), "default"), profiles: map[string]map[string]string{}}
	if err := errors.Join(s.readFile("AWS_CONFIG_FILE", "config"), s.readFile("AWS_SHARED_CREDENTIALS_FILE", "credentials")); err != nil {
		return nil, err
	}
	profile := s.profiles[s.profile]
	s.endpoint = cmp.Or(config.Endpoint, os.Getenv("AWS_ENDPOINT_URL_S3"), os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"])
	s.region = cmp.Or(config.Region, os.Getenv("AWS_REGION"), os.Getenv("AWS_DEFAULT_REGION"), profile["region"], "us-east-1")
	s.caFile = cmp.Or(config.CAFile, os.Getenv("AWS_CA_BUNDLE"), profile["ca_bundle"])
	return s, nil
}

func (s *settings) readFile(variable, base string) error {
	name := os.Getenv(variable)
	if home, err := os.UserHomeDir(); name == "" && err == nil {
		name = filepath.Join(home, ".aws", base)
	}
	text, err := file.ReadText(name, maxProfileFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	parsed, err := ini.LoadSources(ini.LoadOptions{InsensitiveKeys: true, AllowNestedValues: true, SpaceBeforeInlineComment: true}, text)
	if err != nil {
		// The parser's error quotes the line, which may hold a secret key.
		return fmt.Errorf("%s has a line that is neither [a profile] nor name = value", name)
	}
	for _, section := range parsed.Sections() {
		profile := strings.TrimSpace(strings.TrimPrefix(strings.TrimSpace(section.Name()), "profile "))
		if s.profiles[profile] == nil {
			s.profiles[profile] = map[string]string{}
		}
		maps.Copy(s.profiles[profile], section.KeysHash())
	}
	return nil
}

// credentials follows the AWS command line's order: a profile that was asked
// for by name, the variables, then $AWS_PROFILE or the default profile.
func (s *settings) credentials(config Config) (*credentials.Credentials, error) {
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	switch {
	case config.Credentials == Anonymous:
		return credentials.NewStaticV4("", "", ""), nil
	case config.Credentials == Instance:
		return credentials.NewIAM(os.Getenv("AWS_EC2_METADATA_SERVICE_ENDPOINT")), nil
	case config.Profile != "" || id == "" && secret == "":
		return s.profileCredentials(s.profile, true)
	case id == "" || secret == "":
		return nil, errors.New("set both AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or neither")
	}
	return credentials.NewStaticV4(id, secret, os.Getenv("AWS_SESSION_TOKEN")), nil
}

func (s *settings) profileCredentials(name string, mayAssumeRole bool) (*credentials.Credentials, error) {
	profile, found := s.profiles[name]
	id, secret := profile["aws_access_key_id"], profile["aws_secret_access_key"]
	switch {
	case profile["role_arn"] != "" && mayAssumeRole:
		return s.assumeRole(name)
	case id != "" && secret != "":
		return credentials.NewStaticV4(id, secret, profile["aws_session_token"]), nil
	case profile["credential_process"] != "" || profile["sso_role_name"] != "":
		return credentials.NewFileAWSCredentials("", name), nil
	case found:
		return nil, fmt.Errorf("the AWS profile %q has no pair of keys, credential_process or SSO role", name)
	case name != "default":
		return nil, fmt.Errorf("there is no AWS profile %q in the AWS config and credentials files", name)
	}
	return nil, errors.New("no AWS credentials: set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, name a profile, or add credentials=instance to the store's URL")
}

func (s *settings) assumeRole(name string) (*credentials.Credentials, error) {
	profile := s.profiles[name]
	if profile["source_profile"] == "" {
		return nil, fmt.Errorf("the AWS profile %q has a role_arn but no source_profile", name)
	}
	source, err := s.profileCredentials(profile["source_profile"], false)
	if err != nil {
		return nil, err
	}
	return credentials.New(&assumedRole{source: source, STSAssumeRole: credentials.STSAssumeRole{
		STSEndpoint: cmp.Or(os.Getenv("AWS_ENDPOINT_URL_STS"), os.Getenv("AWS_ENDPOINT_URL"), profile["endpoint_url"], "https://"+amazonHost("sts", s.region)),
		Options: credentials.STSAssumeRoleOptions{
			Location: s.region, RoleARN: profile["role_arn"], ExternalID: profile["external_id"],
			RoleSessionName: cmp.Or(profile["role_session_name"], "spoor"),
		},
	}}), nil
}

// An assumedRole gets its own keys afresh for each renewal, since they may expire too.
type assumedRole struct {
	credentials.STSAssumeRole
	source *credentials.Credentials
}

func (r *assumedRole) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	keys, err := r.source.GetWithContext(cc)
	if err != nil {
		return credentials.Value{}, err
	}
	r.Options.AccessKey, r.Options.SecretKey, r.Options.SessionToken = keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken
	return r.STSAssumeRole.RetrieveWithCredContext(cc)
}
