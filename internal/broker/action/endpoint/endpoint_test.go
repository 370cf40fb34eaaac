package endpoint

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestEverySpellingOfAHostIsOne(t *testing.T) {
	for want, spellings := range map[string][]string{
		"api.example.com:443":       {"api.example.com", "API.Example.COM", "api.example.com.", "api.example.com:443", "api.example.com.:0443", "api。example．com", "ａｐｉ.example.com"},
		"api.example.com:8443":      {"api.example.com:8443"},
		"xn--bcher-kva.example:443": {"bücher.example", "BÜCHER.example", "xn--bcher-kva.example"},
		"xn--pi-6kc.example:443":    {"\u0430pi.example"}, // a Cyrillic a is another host
		"192.0.2.1:443":             {"192.0.2.1", "[::ffff:192.0.2.1]", "[::ffff:c000:201]:443"},
		"[2001:db8::1]:443":         {"[2001:DB8:0::1]", "2001:db8::1"},
	} {
		for _, spelling := range spellings {
			if got, err := Normalize(spelling, HTTPSPort); got != want {
				t.Errorf("Normalize(%q) = %q, %v; want %q", spelling, got, err, want)
			}
		}
	}
}

func TestWhatIsNoHost(t *testing.T) {
	for _, text := range []string{
		"", "0\xc1", ".", ":443", "a..b", "a.example..", "*.example.com", "user@example.com", "example.com/path", "example.com:0", "example.com:65536", "example.com:https",
		"exa mple.com", "example.com#.other.example", `example.com\.other.example`, "%65xample.com", "2130706433", "0x7f.1", "127.1", "010.0.0.1", "[fe80::1%eth0]", strings.Repeat("a.", 130) + "com",
	} {
		if got, err := Normalize(text, HTTPSPort); err == nil {
			t.Errorf("Normalize(%q) = %q", text, got)
		}
	}
	for _, text := range []string{"http://example.com/", "https://example.com@other.example/", "https:example.com", "//example.com"} {
		u, err := url.Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		if got, err := HostOf(u); err == nil {
			t.Errorf("HostOf(%q) = %q", text, got)
		}
	}
}

// The check is called as the dialer calls it, and nothing is dialled.
func TestTheDialerRefusesWhatIsNotPublic(t *testing.T) {
	check := func(privateNetwork bool, address string) error {
		return dialer(privateNetwork).Control("tcp", netip.AddrPortFrom(netip.MustParseAddr(address), 443).String(), nil)
	}
	for address := range strings.FieldsSeq(`127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 169.254.169.254
		100.100.100.200 168.63.129.16 192.0.0.192 198.18.0.1 224.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fec0::1 fd00:ec2::254 ff02::1
		::ffff:127.0.0.1 ::ffff:169.254.169.254 ::127.0.0.1 ::ffff:0:10.0.0.1 64:ff9b::10.0.0.1 64:ff9b::a9fe:a9fe 64:ff9b:1::1
		2002:7f00:1:: 2002:a9fe:a9fe::1 2002:c0a8:101::1 2001:0:4136:e378:8000:63bf:3fff:fdd2`) {
		if failure, ok := errors.AsType[*Failure](check(false, address)); !ok || failure.Category != Refused || failure.Sent {
			t.Errorf("%s: got %v", address, failure)
		}
		if err := check(true, address); err != nil {
			t.Errorf("%s with private_network: %v", address, err)
		}
	}
	for address := range strings.FieldsSeq("93.184.215.14 172.32.0.1 100.128.0.1 2606:2800:21f::1 ::ffff:93.184.215.14 64:ff9b::93.184.215.14 2002:5db8:d70e::1") {
		if err := check(false, address); err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestDialFailuresHaveCategories(t *testing.T) {
	for want, cause := range map[Category]error{
		DNS:     &net.DNSError{Name: "api.example.com", Err: "no such host"},
		Refused: syscall.ECONNREFUSED,
		Timeout: os.ErrDeadlineExceeded,
	} {
		if got := dialFailure(t.Context(), "api.example.com:443", &net.OpError{Op: "dial", Err: cause}); got.Category != want || got.Sent {
			t.Errorf("%v became %+v, want %s", cause, got, want)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if got := dialFailure(ctx, "api.example.com:443", &net.DNSError{}); got.Category != Cancelled {
		t.Errorf("a cancelled lookup became %+v", got)
	}
}

func FuzzNormalize(f *testing.F) {
	for _, seed := range []string{"API.example.com.:443", "bücher.example", "[::ffff:1.2.3.4]", "１２７.０.０.１"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		host, err := Normalize(text, HTTPSPort)
		if err != nil {
			return
		}
		u, err := url.Parse("https://" + Authority(host) + "/")
		if err != nil {
			t.Fatal(err)
		}
		if again, err := HostOf(u); again != host {
			t.Fatalf("%q became %q, and in a URL %q, %v", text, host, again, err)
		}
	})
}
