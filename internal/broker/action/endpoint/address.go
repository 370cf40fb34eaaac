package endpoint

import (
	"net/netip"
	"slices"
)

// reserved is the space that the IANA special-purpose registries do not call
// globally reachable, beyond what netip knows.
var reserved = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),    // carrier-grade NAT, and many overlay networks
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host services, though it looks public
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.0.2.0/24"),
	netip.MustParsePrefix("192.88.99.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("198.51.100.0/24"),
	netip.MustParsePrefix("203.0.113.0/24"),
	netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("2001::/23"), // Teredo among others
	netip.MustParsePrefix("2001:db8::/32"),
	netip.MustParsePrefix("3fff::/20"),
}

var (
	globalIPv6 = netip.MustParsePrefix("2000::/3")
	nat64      = netip.MustParsePrefix("64:ff9b::/96")
	sixToFour  = netip.MustParsePrefix("2002::/16")
)

// IsPublic reports whether an address is on the public internet. An IPv6
// address that stands for an IPv4 one is judged by that.
func IsPublic(address netip.Addr) bool {
	address = address.WithZone("").Unmap()
	switch raw := address.As16(); {
	case nat64.Contains(address):
		address = netip.AddrFrom4([4]byte(raw[12:]))
	case sixToFour.Contains(address):
		address = netip.AddrFrom4([4]byte(raw[2:6]))
	case address.Is6() && !globalIPv6.Contains(address):
		return false
	}
	return address.IsGlobalUnicast() && !address.IsPrivate() &&
		!slices.ContainsFunc(reserved, func(p netip.Prefix) bool { return p.Contains(address) })
}
