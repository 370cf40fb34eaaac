package httpaction

import (
	"net/http"
	"slices"

	"github.com/spoor-audit/spoor/internal/broker/action/endpoint"
)

func isRedirect(status int) bool {
	return status == http.StatusMovedPermanently || status == http.StatusFound || status == http.StatusSeeOther ||
		status == http.StatusTemporaryRedirect || status == http.StatusPermanentRedirect
}

func notFollowed(why string) error {
	return &endpoint.Failure{Category: endpoint.Redirect, Detail: "the service answered with a redirect, which was not followed: " + why, Sent: true}
}

// follow returns the hop that a redirect asks for, if the action allows it.
func (c Client) follow(request Request, from hop, status int, location string) (hop, error) {
	if len(request.RedirectHosts) == 0 {
		return hop{}, notFollowed("the action does not allow redirects")
	}
	target, err := from.url.Parse(location)
	if err != nil || location == "" {
		return hop{}, notFollowed("it has no valid location")
	}
	host, err := endpoint.HostOf(target)
	if err != nil || !slices.Contains(request.RedirectHosts, host) {
		return hop{}, notFollowed("it is not to https on a host that the action lists")
	}
	next := from
	next.url, next.host = target, host
	next.header = from.header.Clone()
	next.trusted = from.trusted && host == from.host
	fetches := from.method == http.MethodGet || from.method == http.MethodHead
	// Only 303 says that the write was done, and that the next request merely reads.
	if request.Writes && from.method == request.Method && (status != http.StatusSeeOther || fetches) {
		return hop{}, notFollowed("that would send a write again")
	}
	if status == http.StatusSeeOther && !fetches {
		next.method, next.body = http.MethodGet, nil
		next.header.Del("Content-Type")
	}
	if !next.trusted {
		if c.secrets.Contains(target.String()) {
			return hop{}, notFollowed("it would carry a secret to another host")
		}
		for name := range next.header {
			if name != "Accept" && name != "Content-Type" {
				delete(next.header, name)
			}
		}
	}
	return next, nil
}
