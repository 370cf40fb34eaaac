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
