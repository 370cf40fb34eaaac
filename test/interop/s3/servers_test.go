// Package s3_test runs the S3 store and the audit commands against real servers.
package s3_test

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/storetest"
	"github.com/spoor-audit/spoor/test/rig"
)

func TestMain(m *testing.M) {
	storetest.IsolateAWS()
	os.Exit(m.Run())
}

// A server has the keys of [storetest.IsolateAWS] as its administrator's.
type server struct {
	endpoint string
	admin    *minio.Client
}

func adminKeys() (id, secret string) {
	return os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
}

func newServer(t *testing.T, address string) *server {
	id, secret := adminKeys()
	admin, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(id, secret, ""), Region: "us-east-1", MaxRetries: 1})
	must.OK(t, err)
	return &server{"http://" + address, admin}
}

func startMinIO(t *testing.T) *server {
	id, secret := adminKeys()
	address, stop, err := rig.MinIO(t.TempDir(), id, secret)
	must.OK(t, err)
	t.Cleanup(stop)
	return newServer(t, address)
}

func startSeaweedFS(t *testing.T) *server {
	dir := t.TempDir()
	id, secret := adminKeys()
	identities := fmt.Sprintf(`{"identities":[{"name":"admin","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","List","Write"]}]}`, id, secret)
	must.OK(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-volume.max=200",
		"-filer", "-filer.localSocket=filer.sock", "-s3", "-s3.config=s3.json", "-s3.localSocket=s3.sock", "-s3.port.iceberg=0",
	}
	var address string
	for _, part := range []string{"master", "volume", "filer", "s3"} {
		for _, flag := range []string{".port.grpc=", ".port="} {
			address = rig.FreeAddress(t)
			_, port, _ := net.SplitHostPort(address)
			args = append(args, "-"+part+flag+port)
		}
	}
	s := newServer(t, address)
	cmd := exec.Command(must.Get(rig.Conda("seaweedfs", "weed")), args...)
	cmd.Dir, cmd.Env = dir, []string{"HOME=" + dir}
	rig.Start(t, cmd, func(string) bool {
		_ = s.admin.MakeBucket(t.Context(), "ready", minio.MakeBucketOptions{}) // it may exist from the last look
		_, err := s.admin.PutObject(t.Context(), "ready", "ready", strings.NewReader("x"), 1, minio.PutObjectOptions{})
		return err == nil
	})
	return s
}

// bucket makes a bucket. One with object lock also keeps versions.
func (s *server) bucket(t *testing.T, locked bool) string {
	name := "b" + strings.ToLower(rand.Text())
	must.OK(t, s.admin.MakeBucket(t.Context(), name, minio.MakeBucketOptions{ObjectLocking: locked}))
	return name
}

func (s *server) url(bucket string) string { return "s3://" + bucket + "/spoor?endpoint=" + s.endpoint }
