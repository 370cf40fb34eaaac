package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/export/s3"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
	"github.com/spoor-audit/spoor/test/rig"
)

const (
	fleetLogs   = 1000
	longHistory = 300 // exports
	monitorMiB  = 256
)

// A bucket is one in MinIO, with object lock.
type bucket struct {
	*bench
	endpoint string
}

func (b *bench) monitor() ([]row, error) {
	storetest.IsolateAWS()
	id, secret := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	dir, err := os.MkdirTemp(b.scratch, "minio")
	if err != nil {
		return nil, err
	}
	address, stop, err := rig.MinIO(dir, id, secret)
	if err != nil {
		return nil, err
	}
	defer stop()
	admin, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(id, secret, ""), Region: "us-east-1"})
	if err == nil {
		err = admin.MakeBucket(context.Background(), "audit", minio.MakeBucketOptions{ObjectLocking: true})
	}
	if err != nil {
		return nil, err
	}
	k := bucket{b, "http://" + address}
	long, longErr := k.oneLongLog()
	fleet, fleetErr := k.idleFleet()
	return append(long, fleet...), errors.Join(longErr, fleetErr)
}

func (k bucket) url(prefix string) string { return "s3://audit/" + prefix + "?endpoint=" + k.endpoint }

// ship adds records to the home in dir, exports them, and returns its size.
func (k bucket) ship(dir, prefix string, records int) (size uint64, err error) {
	opts := export.Options{Mirror: true, Journal: journalOf(dir), Stores: make([]export.Store, 1)}
	if size, err = synth.Write(dir, synth.Options{Records: records}); err != nil {
		return 0, err
	}
	key, keyErr := os.ReadFile(home.Home(dir).CheckpointKey())
	var signerErr, trustErr, storeErr error
	opts.Signer, signerErr = checkpoint.ParseKey(key)
	opts.Trust, trustErr = trust.Read(dir)
	opts.Stores[0], storeErr = s3.New(s3.Config{Bucket: "audit", Prefix: prefix, Endpoint: k.endpoint})
	if err := errors.Join(keyErr, signerErr, trustErr, storeErr); err != nil {
		return 0, err
	}
	report, err := export.Run(context.Background(), opts)
	if err != nil {
		return 0, err
	}
	return size, report.Stores[0].Err
}

func (k bucket) pass(prefix, trusts string, says ...string) job {
	state := filepath.Join(k.scratch, "state-"+prefix)
	return job{command: []string{k.audit, "monitor", "--json", "--store", k.url(prefix), "--trust", trusts, "--state", state}, says: says}
}

func (k bucket) oneLongLog() ([]row, error) {
	long, err := k.clone(busy, false)
	if err != nil {
		return nil, err
	}
	short := filepath.Join(k.scratch, "short")
	size, longErr := k.ship(long, "long", newRecords)
	_, shortErr := k.ship(short, "short", k.records/10)
	if err := errors.Join(longErr, shortErr); err != nil {
		return nil, err
	}
	mirrored := func(size uint64) string { return fmt.Sprintf(`"mirrored_through":%d,`, size) }
	// Each of these two removes what the last run left.
	afresh := func(dir string, j job) func() (sample, error) {
		return func() (sample, error) {
			if err := os.RemoveAll(filepath.Join(k.scratch, dir)); err != nil {
				return sample{}, err
			}
			return k.time(j)
		}
	}
	restore := job{command: []string{k.audit, "restore", "--store", k.url("long"), "--trust", long, "--to", filepath.Join(k.scratch, "restored")}, says: []string{fmt.Sprint("1 to ", size)}}
	whole, err := inTurn(afresh("state-long", k.pass("long", long, mirrored(size), `"full":true`)), afresh("restored", restore))
	if err == nil {
		_, err = k.time(k.pass("short", short))
	}
	if err != nil {
		return nil, err
	}
	grown := func(dir, prefix string) func() (sample, error) {
		return func() (sample, error) {
			size, err := k.ship(dir, prefix, newRecords)
			if err != nil {
				return sample{}, err
			}
			return k.time(k.pass(prefix, dir, mirrored(size), `"full":false`))
		}
	}
	added, err := inTurn(grown(long, "long"), grown(short, "short"))
	if err != nil {
		return nil, err
	}
	return []row{
		longer("the monitor's first pass, against `restore`", whole[0], whole[1], 1.5),
		memory("the monitor's memory in that pass", whole[0], monitorMiB),
		longer(fmt.Sprintf("the monitor's time for %d new records after %s, against after %s", newRecords, count(k.records), count(k.records/10)), added[0], added[1], 2),
	}, nil
}

func (k bucket) idleFleet() ([]row, error) {
	homes := filepath.Join(k.scratch, "fleet")
	var group errgroup.Group
	group.SetLimit(8)
	for i := range fleetLogs {
		group.Go(func() (err error) {
			for exports := map[bool]int{true: longHistory, false: 1}[i == 0]; exports > 0 && err == nil; exports-- {
				_, err = k.ship(filepath.Join(homes, fmt.Sprint(i)), "fleet", 20)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	counter, err := newRequestCounter(k.endpoint)
	if err != nil {
		return nil, err
	}
	defer counter.Close()
	k.endpoint = counter.URL
	pass := k.pass("fleet", homes)
	pass.lines = fleetLogs
	first, err := k.time(pass)
	if err != nil {
		return nil, err
	}
	clear(counter.byLog)
	idle, err := k.time(pass)
	if err != nil {
		return nil, err
	}
	delete(counter.byLog, "")
	most := slices.Max(slices.Collect(maps.Values(counter.byLog)))
	return []row{
		{
			what:     fmt.Sprintf("the monitor's requests for one of %s logs with nothing new, at most", count(fleetLogs)),
			measured: "the pass takes " + duration(idle.wall), value: float64(most), format: "%.0f", atMost: 12,
		},
		memory("the monitor's memory in that pass, or the first", sample{peak: max(first.peak, idle.peak)}, monitorMiB),
	}, nil
}

// A requestCounter is a proxy that counts requests by the log's folder.
type requestCounter struct {
	*httptest.Server
	mu    sync.Mutex
	byLog map[string]int
}

func newRequestCounter(endpoint string) (*requestCounter, error) {
	target, err := url.Parse(endpoint)
	if err != nil {
		return nil, err
	}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.Transport = &http.Transport{MaxIdleConnsPerHost: 64}
	folder := regexp.MustCompile(`synth[^/]*-[0-9a-f]{16}`)
	c := &requestCounter{byLog: map[string]int{}}
	c.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		c.byLog[folder.FindString(r.URL.Path+" "+r.URL.Query().Get("prefix"))]++
		c.mu.Unlock()
		proxy.ServeHTTP(w, r)
	}))
	return c, nil
}
