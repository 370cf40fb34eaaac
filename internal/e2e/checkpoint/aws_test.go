package checkpoint_test

import (
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/storetest"
)

func TestTheJobFindsItsCredentialProcess(t *testing.T) {
	m := newMachine(t)
	server := storetest.NewServer(t)
	m.write("aws-config", "[profile job]\nendpoint_url = "+server.URL+"\ncredential_process = keys\n")
	m.env = append(m.env, "AWS_CONFIG_FILE="+m.path("aws-config"))
	store := []string{"--store", "s3://" + storetest.Bucket + "?endpoint=" + server.URL, "--aws-profile", "job"}

	m.fake("keys", "echo the password store is locked >&2; exit 1")
	m.run(3, append([]string{"export"}, store...)...).says("the password store is locked", "credential_process by hand")

	m.fake("keys", `echo >>"$HOME/runs"; echo '{"Version":1,"AccessKeyId":"k","SecretAccessKey":"s"}'`)
	m.fakeCrontab()
	m.run(0, append([]string{"schedule", "--every", "5m", "--scheduler", "cron", "--mirror"}, store...)...)
	if runs := len(m.read("runs")); runs != 1 {
		t.Errorf("one export ran the credential_process %d times", runs)
	}
}
