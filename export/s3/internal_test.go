package s3

import (
	"net/url"
	"slices"
	"strings"
	"testing"
)

func TestAddressing(t *testing.T) {
	own := &url.URL{Scheme: "https", Host: "s3.example:9000"}
	for want, c := range map[string]*client{
		"https://audit.s3.eu-west-1.amazonaws.com/a%20b/c": {bucket: "audit"},
		"https://s3.eu-west-1.amazonaws.com/a.b/a%20b/c":   {bucket: "a.b"},
		"https://s3.example:9000/audit/a%20b/c":            {bucket: "audit", endpoint: own},
		"https://audit.s3.example:9000/a%20b/c":            {bucket: "audit", endpoint: own, virtualHost: true},
	} {
		if got := c.url(request{key: "a b/c"}, "eu-west-1"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestEachPartitionHasItsDomain(t *testing.T) {
	for region, domain := range map[string]string{
		"us-east-1": "amazonaws.com", "us-gov-west-1": "amazonaws.com", "cn-north-1": "amazonaws.com.cn",
		"eusc-de-east-1": "amazonaws.eu", "us-iso-east-1": "c2s.ic.gov", "not_yet_known": "amazonaws.com",
	} {
		if got, want := amazonHost(region), "s3."+region+"."+domain; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAContainersTokenStaysOnTheMachine(t *testing.T) {
	for endpoint, want := range map[string]bool{
		"http://127.0.0.1:1/": true, "http://localhost/": true, "http://169.254.170.23/v1": true, "http://[fd00:ec2::23]/v1": true,
		"https://keys.example/": true, "http://keys.example/": false, "http://192.0.2.1/": false, "%": false,
	} {
		if mayCarryToken(endpoint) != want {
			t.Errorf("%s: want %t", endpoint, want)
		}
	}
}

func TestOrdinaryProfilesNeedNoCopy(t *testing.T) {
	const text = "[default]\nregion = r\n\n[profile a] # note\ncredential_process = /bin/keys --json a\ns3 =\n  x = 1\n[sso-session b]\n[services c]\n"
	if got, err := mendProfiles(text, "profile ", nil); got != text || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func FuzzParsePage(f *testing.F) {
	f.Add("<ListVersionsResult><EncodingType>url</EncodingType><Version><Key>b%20</Key></Version><DeleteMarker><Key>a</Key></DeleteMarker></ListVersionsResult>")
	f.Add("<ListBucketResult><IsTruncated>true</IsTruncated><CommonPrefixes><Prefix>a/</Prefix></CommonPrefixes></ListBucketResult>")
	f.Fuzz(func(t *testing.T, body string) {
		p, err := parsePage([]byte(body))
		if err == nil && !slices.IsSortedFunc(p.Entries, func(a, b entry) int { return strings.Compare(a.Key, b.Key) }) {
			t.Errorf("unsorted: %+v", p.Entries)
		}
	})
}
