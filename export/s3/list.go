package s3

import (
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spoor-audit/spoor/export"
)

const (
	// Most callers want only the first few objects.
	firstPageKeys = 50
	pageKeys      = 1000
	maxPageBytes  = 8 << 20
	maxPages      = 10_000
)

func (s *store) List(ctx context.Context, dir string) iter.Seq2[export.Object, error] {
	prefix := s.prefix
	if dir != "." {
		prefix += dir + "/"
	}
	return func(yield func(export.Object, error) bool) {
		err := s.list(ctx, prefix, func(e entry) bool {
			// Consoles make a folder by storing an empty object under its name.
			return e.Key == prefix || yield(e.object(s.prefix), nil)
		})
		if err != nil {
			yield(export.Object{}, fmt.Errorf("listing: %w", err))
		}
	}
}

// InTheWay returns the objects that have the name of dir or of a folder above it.
// One above the store's own top is named by its URL.
func (s *store) InTheWay(ctx context.Context, dir string) (objects []export.Object, err error) {
	for key := path.Join(s.prefix, dir); key != "."; key = path.Dir(key) {
		err := s.list(ctx, key, func(e entry) bool {
			if e.Key == key {
				o := e.object(s.prefix)
				if !strings.HasPrefix(key, s.prefix) {
					o.Name = "s3://" + s.config.Bucket + "/" + key
				}
				objects = append(objects, o)
			}
			return e.Key == key
		})
		if errors.Is(err, fs.ErrPermission) {
			return objects, err // a policy that ends here allows nothing further up
		} else if err != nil {
			return nil, fmt.Errorf("listing: %w", err)
		}
	}
	return objects, nil
}

// HidesVersions reports whether the server has answered with a plain listing.
func (s *store) HidesVersions() bool { return s.noVersions.Load() }

// Is lets a caller tell a refusal from a failure.
func (e *serverError) Is(target error) bool {
	return target == fs.ErrPermission && e.status == http.StatusForbidden && cmp.Or(e.Code, "AccessDenied") == "AccessDenied"
}

// list calls visit for the keys and folders that begin with prefix, until it returns false.
func (s *store) list(ctx context.Context, prefix string, visit func(entry) bool) error {
	var at position
	var lastKey string
	seen := map[position]bool{at: true}
	for keys := firstPageKeys; len(seen) <= maxPages; keys = pageKeys {
		p, err := s.fetchPage(ctx, prefix, at, keys)
		if err != nil {
			return err
		}
		for _, e := range p.Entries {
			if !strings.HasPrefix(e.Key, prefix) || !e.isFolder() && e.Key < lastKey {
				return errors.New("the server lists keys out of order, so the newest checkpoint cannot be found")
			} else if !e.isFolder() {
				lastKey = e.Key
			}
			if !visit(e) {
				return nil
			}
		}
		if !p.IsTruncated {
			return nil
		}
		at = p.next()
		if seen[at] {
			return errors.New("the server cut the listing short and gave no way to go on")
		}
		seen[at] = true
	}
	return fmt.Errorf("the listing has more than %d pages, which is the limit", maxPages)
}

// A position is where a page starts.
type position struct {
	key, version, token string
	google              bool // the page before was in Google's form
}

func (s *store) fetchPage(ctx context.Context, prefix string, at position, keys int) (*page, error) {
	query := url.Values{"prefix": {prefix}, "delimiter": {"/"}, "encoding-type": {"url"}, "max-keys": {strconv.Itoa(keys)}}
	markers := map[string]string{"key-marker": at.key, "version-id-marker": at.version}
	versions := !s.noVersions.Load()
	if versions {
		query.Set("versions", "")
		if at.google {
			markers = map[string]string{"marker": at.key, "generation-marker": at.version}
		}
	} else {
		query.Set("list-type", "2")
		markers = map[string]string{"start-after": at.key, "continuation-token": at.token}
	}
	for name, value := range markers {
		if value != "" {
			query.Set(name, value)
		}
	}
	answer, err := s.client.do(ctx, request{method: http.MethodGet, query: query, limit: maxPageBytes})
	var p *page
	if err == nil {
		p, err = parsePage(answer.body)
	}
	// A server without versions refuses the request, or takes it for a plain listing.
	if versions && at == (position{}) && (hasStatus(err, http.StatusNotImplemented) || err == nil && p.isPlain()) {
		s.noVersions.Store(true)
		return s.fetchPage(ctx, prefix, at, keys)
	}
	return p, err
}

const plainListing = "ListBucketResult"

// listingNames are the root elements of listings. Some servers use the last for Amazon's second.
var listingNames = []string{plainListing, "ListVersionsResult", "ListBucketVersionsResult"}

// A page is an answer to ListObjectVersions or ListObjectsV2.
type page struct {
	XMLName               xml.Name
	IsTruncated           bool
	EncodingType          string
	NextKeyMarker         string
	NextVersionID         string `xml:"NextVersionIdMarker"`
	NextContinuationToken string
	// Google's endpoint lists versions under the root element of a plain
	// listing, and calls them generations.
	NextMarker           string
	NextGenerationMarker string
	// One slice for all kinds keeps versions and delete markers in their order.
	Entries []entry `xml:",any"`
}

// isPlain tells a listing without versions from Google's. One with no object
// could be either, and then it makes no difference.
func (p *page) isPlain() bool {
	return p.NextContinuationToken != "" || slices.ContainsFunc(p.Entries, func(e entry) bool { return e.XMLName.Local == "Contents" })
}

// generationMark begins a version that must be asked for as a generation.
const generationMark = "generation:"

type entry struct {
	XMLName      xml.Name
	Key          string
	Prefix       string
	VersionID    string `xml:"VersionId"`
	Generation   string
	IsLatest     bool
	LastModified string
}

func (e entry) isFolder() bool       { return e.XMLName.Local == "CommonPrefixes" }
func (e entry) isDeleteMarker() bool { return e.XMLName.Local == "DeleteMarker" }

func (e entry) object(storePrefix string) export.Object {
	name := strings.TrimPrefix(e.Key, storePrefix)
	if e.isFolder() {
		return export.Object{Name: strings.TrimSuffix(name, "/"), Folder: true}
	}
	stored, _ := time.Parse(time.RFC3339, e.LastModified) // the zero time means unknown
	o := export.Object{Name: name, Version: e.VersionID, Stored: stored, DeleteMarker: e.isDeleteMarker(), Superseded: !e.IsLatest}
	if o.Version == "null" && e.IsLatest {
		o.Version = "" // a bucket without versioning
	}
	if e.XMLName.Local == "Version" && e.VersionID == "" && e.Generation != "" {
		o.Version = generationMark + e.Generation
	}
	return o
}

// parsePage returns a page whose entries are decoded and sorted by key.
func parsePage(body []byte) (*page, error) {
	var p page
	if err := xml.Unmarshal(body, &p); err != nil || !slices.Contains(listingNames, p.XMLName.Local) {
		return nil, errors.New("the answer is not an S3 listing; check the endpoint")
	}
	p.Entries = slices.DeleteFunc(p.Entries, func(e entry) bool {
		return !slices.Contains([]string{"Version", "DeleteMarker", "Contents", "CommonPrefixes"}, e.XMLName.Local)
	})
	keys := []*string{&p.NextKeyMarker, &p.NextMarker}
	for i := range p.Entries {
		e := &p.Entries[i]
		e.Key, e.IsLatest = cmp.Or(e.Key, e.Prefix), e.IsLatest || e.XMLName.Local == "Contents"
		keys = append(keys, &e.Key)
	}
	for _, key := range keys {
		if decoded, err := url.QueryUnescape(*key); err == nil && p.EncodingType == "url" {
			*key = decoded
		}
	}
	slices.SortStableFunc(p.Entries, func(a, b entry) int { return strings.Compare(a.Key, b.Key) })
	return &p, nil
}

// next returns where the following page starts. Without a marker from the
// server, that is after the last entry.
func (p *page) next() position {
	switch {
	case p.NextContinuationToken != "":
		return position{token: p.NextContinuationToken}
	case p.NextKeyMarker != "":
		return position{key: p.NextKeyMarker, version: p.NextVersionID}
	case p.NextMarker != "":
		return position{key: p.NextMarker, version: p.NextGenerationMarker, google: true}
	case len(p.Entries) > 0:
		last := p.Entries[len(p.Entries)-1]
		return position{key: last.Key, version: cmp.Or(last.VersionID, last.Generation), google: p.XMLName.Local == plainListing}
	}
	return position{}
}
