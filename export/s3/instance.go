package s3

import (
	"cmp"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials/ec2rolecreds"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/feature/ec2/imds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// The agents of ECS and EKS that hand out a container's keys.
const (
	ecsAgent     = "http://169.254.170.2"
	eksAgentIPv6 = "fd00:ec2::23"
)

// instanceCredentials returns the machine's own role. The SDK's chain cannot be
// used, since it would prefer keys in the variables or a profile.
func (s *settings) instanceCredentials(client *http.Client) (aws.CredentialsProvider, error) {
	base := aws.Config{Region: s.Region, HTTPClient: client, ConfigSources: []any{s.env}}
	switch env := s.env; {
	case env.WebIdentityTokenFilePath != "":
		token := stscreds.IdentityTokenFile(env.WebIdentityTokenFilePath)
		return stscreds.NewWebIdentityRoleProvider(sts.NewFromConfig(base), env.RoleARN, token, func(o *stscreds.WebIdentityRoleOptions) {
			o.RoleSessionName = cmp.Or(env.RoleSessionName, sessionName)
		}), nil
	case env.ContainerCredentialsRelativePath != "":
		return s.containerCredentials(client, ecsAgent+env.ContainerCredentialsRelativePath), nil
	case env.ContainerCredentialsEndpoint != "":
		if !mayCarryToken(env.ContainerCredentialsEndpoint) {
			return nil, errors.New("AWS_CONTAINER_CREDENTIALS_FULL_URI must be https, or name this machine or a container's agent")
		}
		return s.containerCredentials(client, env.ContainerCredentialsEndpoint), nil
	}
	// The store's URL outranks AWS_EC2_METADATA_DISABLED, as it does every variable.
	metadata := imds.NewFromConfig(base, func(o *imds.Options) { o.ClientEnableState = imds.ClientEnabled })
	return ec2rolecreds.New(func(o *ec2rolecreds.Options) { o.Client = metadata }), nil
}

func (s *settings) containerCredentials(client *http.Client, endpoint string) aws.CredentialsProvider {
	return endpointcreds.New(endpoint, func(o *endpointcreds.Options) {
		o.HTTPClient = client
		o.AuthorizationToken = s.env.ContainerAuthorizationToken
		if path := os.Getenv("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"); path != "" {
			// The agent replaces the file from time to time.
			o.AuthorizationTokenProvider = endpointcreds.TokenProviderFunc(func() (string, error) {
				token, err := os.ReadFile(path)
				return strings.TrimSpace(string(token)), err
			})
		}
	})
}

// mayCarryToken reports whether a request to endpoint is encrypted or stays on the machine.
func mayCarryToken(endpoint string) bool {
	u, err := url.Parse(endpoint)
	if err != nil {
		return false
	}
	host := u.Hostname()
	address, _ := netip.ParseAddr(host) // a name is no local address
	return u.Scheme == "https" || host == "localhost" || host == eksAgentIPv6 || address.IsLoopback() || address.IsLinkLocalUnicast()
}
