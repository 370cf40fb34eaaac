package storetest

import (
	"cmp"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A row is one element of a listing.
type row struct{ key, id, xml string }

func (s *Server) list(w http.ResponseWriter, query url.Values) {
	withVersions := query.Has("versions") && !s.faults.IgnoreVersions
	if withVersions && s.faults.NoVersions {
		Refuse(w, http.StatusNotImplemented, "NotImplemented")
		return
	}
	asked, _ := strconv.Atoi(query.Get("max-keys")) // none means the most
	limit := min(cmp.Or(asked, 1000), cmp.Or(s.faults.MaxKeys, 1000))
	after := cmp.Or(query.Get("key-marker"), query.Get("continuation-token"), query.Get("start-after"))
	afterID := query.Get("version-id-marker")
	google := withVersions && s.faults.Generations
	if google {
		after, afterID = query.Get("marker"), query.Get("generation-marker")
	}

	var body strings.Builder
	var last row
	truncated := false
	for r := range s.rows(query.Get("prefix"), after, afterID, withVersions) {
		if google && strings.HasPrefix(r.xml, "<DeleteMarker>") {
			continue
		} else if google {
			r.xml = strings.ReplaceAll(r.xml, "VersionId>", "Generation>")
		}
		if truncated = limit == 0; truncated {
			break
		}
		body.WriteString(r.xml)
		last, limit = r, limit-1
	}
	root, markers := "ListBucketResult", "<NextContinuationToken>"+last.key+"</NextContinuationToken>"
	if google {
		markers = fmt.Sprintf("<NextMarker>%s</NextMarker><NextGenerationMarker>%s</NextGenerationMarker>", url.QueryEscape(last.key), last.id)
	} else if withVersions {
		root = "ListVersionsResult"
		markers = fmt.Sprintf("<NextKeyMarker>%s</NextKeyMarker><NextVersionIdMarker>%s</NextVersionIdMarker>", url.QueryEscape(last.key), last.id)
	}
	if !truncated || s.faults.NoMarkers {
		markers = ""
	}
	fmt.Fprintf(w, "<%s><Name>%s</Name><EncodingType>url</EncodingType><IsTruncated>%t</IsTruncated>%s%s</%[1]s>", root, Bucket, truncated, markers, &body)
}

func (s *Server) rows(prefix, afterKey, afterID string, withVersions bool) iter.Seq[row] {
	return func(yield func(row) bool) {
		isObject := func(folder string) bool {
			return s.faults.HideBelowObjects && len(s.versions[strings.TrimSuffix(folder, "/")]) > 0
		}
		if isObject(prefix[:strings.LastIndexByte(prefix, '/')+1]) {
			return
		}
		first, _ := slices.BinarySearch(s.keys, max(prefix, afterKey))
		folder := afterKey
		for _, key := range s.keys[first:] {
			rest, within := strings.CutPrefix(key, prefix)
			if !within {
				return
			}
			if name, _, nested := strings.Cut(rest, "/"); nested {
				if name = prefix + name + "/"; name != folder && !isObject(name) && !yield(row{name, "", "<CommonPrefixes><Prefix>" + url.QueryEscape(name) + "</Prefix></CommonPrefixes>"}) {
					return
				}
				folder = name
				continue
			}
			skipping := key == afterKey
			for i, v := range s.versions[key] {
				if skipping {
					skipping = v.id != afterID
				} else if (withVersions || i == 0 && !v.deleted) && !yield(row{key, v.id, v.xml(key, i == 0, withVersions)}) {
					return
				}
			}
		}
	}
}

func (v version) xml(key string, latest, withVersions bool) string {
	element, fields := "Contents", ""
	if withVersions {
		element, fields = "Version", fmt.Sprintf("<VersionId>%s</VersionId><IsLatest>%t</IsLatest>", v.id, latest)
	}
	if v.deleted {
		element = "DeleteMarker"
	}
	return fmt.Sprintf("<%s><Key>%s</Key>%s<LastModified>%s</LastModified></%[1]s>", element, url.QueryEscape(key), fields, v.stored.UTC().Format(time.RFC3339Nano))
}
