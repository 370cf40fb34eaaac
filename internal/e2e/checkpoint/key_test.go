package checkpoint_test

import (
	"crypto/elliptic"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
)

func TestRotation(t *testing.T) {
	m := newMachine(t)
	m.write("kit.json", m.read(m.Home.Trust()))
	m.run(0, "export", "--store", "store")
	old := m.run(0, "key", "show").line()
	key := m.run(0, "key", "rotate").says("Hand out the new trust file").line()
	if old != m.Signer.VerifierKey() || key == old || m.run(0, "key", "show").line() != key {
		t.Fatalf("the key was %s and is %s", old, key)
	}
	if info, err := os.Stat(m.Home.CheckpointKey()); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the new key file: %v, %v", info.Mode(), err)
	}
	m.run(0, "key", "list").says(old, "checkpoint.key  "+key).omits("PRIVATE")
	m.run(0, "key", "list", "--json").says(`"verifier_key":"`+old+`"}`, `"file":"checkpoint.key"`)

	m.Grow(3)
	m.run(0, "export", "--store", "store", "--full")
	m.run(0, "verify", "--store", "store")
	m.run(3, "verify", "--store", "store", "--trust", "kit.json").says("rotated")
	m.run(0, "key", "add", key, "--trust", "kit.json")
	m.run(0, "key", "add", key, "--trust", "kit.json").says("already")
	m.run(0, "verify", "--store", "store", "--trust", "kit.json")
}

func TestPreparedRotationKeepsWitnessesWorking(t *testing.T) {
	m := newMachine(t)
	w := witnesstest.New(t, "w", m.Signer.VerifierKey())
	export := []string{"export", "--store", "store", "--policy", witnesstest.PolicyFile(t, "all", w)}
	next := m.run(0, "key", "rotate", "--prepare").line()
	if m.run(0, "key", "rotate", "--prepare").line() != next {
		t.Error("preparing again made another key")
	}
	m.run(0, export...)
	w.AddKey(t, next)
	m.run(0, "key", "rotate").says(next, "prepared earlier")
	m.Grow(3)
	m.run(0, export...)

	m.run(0, "key", "rotate")
	m.Grow(3)
	m.run(4, export...).says("does not accept the checkpoint key", "sp audit key show")
}

func TestRotationReplacesALostKeyAndIgnoresAnUnlistedSuccessor(t *testing.T) {
	m := newMachine(t)
	planted, plantedKey, err := checkpoint.GenerateKey(witnesstest.Origin)
	must.OK(m.t, err)
	m.write(m.Home.CheckpointKey()+".next", string(planted))
	must.OK(m.t, os.Remove(m.Home.CheckpointKey()))
	m.run(3, "export", "--store", "store").says("sp audit key rotate")
	m.run(0, "key", "rotate").omits(plantedKey)
	m.run(0, "export", "--store", "store")
}

func TestRotationsAtOnceLoseNoKey(t *testing.T) {
	m := newMachine(t)
	var running []*exec.Cmd
	for range 6 {
		running = append(running, m.cmd("key", "rotate"))
		must.OK(m.t, running[len(running)-1].Start())
	}
	for _, cmd := range running {
		must.OK(m.t, cmd.Wait())
	}
	if list := m.run(0, "key", "list", "--json").says(`"file":"checkpoint.key"`); strings.Count(list.Stdout, "\n") != 7 {
		t.Errorf("want 7 keys, got\n%s", list.Stdout)
	}
}

func TestCosignKeyFile(t *testing.T) {
	m := newMachine(t)
	private, public, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), cryptoutils.StaticPasswordFunc([]byte("hunter2 ")))
	must.OK(m.t, err)
	m.write("cosign.key", "\ufeff"+strings.ReplaceAll(string(private), "\n", "\r\n"))
	m.write("cosign.pub", string(public))
	m.write("password", "hunter2 \r\n")
	export := []string{"export", "--store", "store", "--key", "cosign.key"}
	m.run(3, append(export, "--key-password-file", "password")...).says("sp audit key add")
	m.run(0, "key", "add", "cosign.pub")
	m.run(0, "key", "list").says("ecdsa")
	m.run(3, export...).says("--key-password-file")
	m.run(3, "export", "--store", "store", "--key", "cosign.pub").says("this is a public key")
	m.env = append(m.env, "COSIGN_PASSWORD=hunter2 ")
	m.run(0, export...)
	m.run(0, "verify", "--store", "store")
	m.run(0, "schedule", "--every", "5m", "--print", "cron", "--store", "store", "--key", "cosign.key").says("will not get $COSIGN_PASSWORD").omits("hunter2")
}

func TestKMSKey(t *testing.T) {
	m := newMachine(t)
	private, _, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), nil)
	must.OK(m.t, err)
	m.write("kms.pem", string(private))
	ref := "pemfile://" + m.path("kms.pem")
	m.run(3, "key", "add", ref).says("sigstore-kms-pemfile is not in $PATH")

	plugin := testbin.Build(t, "checkpoint/sigstore/testdata/sigstore-kms-pemfile")
	must.OK(m.t, os.Symlink(plugin, m.path("bin/"+filepath.Base(plugin))))
	key := m.run(0, "key", "add", ref).line()
	must.OK(m.t, os.Remove(m.Home.CheckpointKey()))
	// The trial run finds the plugin, although it is not in the bare $PATH.
	m.fakeCrontab()
	m.run(0, "schedule", "--every", "5m", "--scheduler", "cron", "--store", "store", "--key", ref)
	m.run(0, "verify", "--store", "store")
	m.run(0, "key", "show", "--key", ref).says(key)
}

func TestKeysThatAreRefused(t *testing.T) {
	m := newMachine(t)
	before := m.read(m.Home.Trust())
	keyFile, foreign, err := checkpoint.GenerateKey("example.com/other")
	must.OK(m.t, err)
	m.write("other.key", string(keyFile))
	m.write("notes.txt", "hello\n")
	m.run(3, "key", "add", foreign).says("is for the log example.com/other")
	m.run(3, "key", "add", "other.key").says("belongs to another log")
	m.run(3, "key", "add", "notes.txt").says("not a checkpoint key")
	m.run(3, "key", "add", witnesstest.Origin+strings.TrimPrefix(foreign, "example.com/other")).says("does not match its ID")
	m.run(2, "key", "add", m.Signer.VerifierKey(), "--trust", "")
	secret := string(keyFile[len(keyFile)-20 : len(keyFile)-1])
	m.run(2, "key", "add", string(keyFile)).omits(secret)
	m.run(2, "export", "--store", "store", "--key", string(keyFile)).omits(secret)
	m.run(2, "schedule", "--every", "5m", "--print", "cron", "--store", "store", "--key", string(keyFile)).omits(secret)
	if m.read(m.Home.Trust()) != before {
		t.Error("the trust file changed")
	}
}

func TestAcknowledge(t *testing.T) {
	m := newMachine(t)
	m.run(0, "export", "--store", "store")
	folders, err := filepath.Glob(m.path("store/*/checkpoints"))
	must.OK(m.t, err)
	junk := fmt.Sprintf("fffffffffffffffe-%020d-%064d.v1", 1, 0)
	m.write(filepath.Join(folders[0], junk), "not a checkpoint")
	m.write("kit.json", m.read(m.Home.Trust()))
	must.OK(m.t, os.Symlink("kit.json", m.path("link.json")))
	name := filepath.Base(filepath.Dir(folders[0])) + "/checkpoints/" + junk
	m.run(1, "verify", "--store", "store").says("bad-checkpoint", name)

	m.run(0, "acknowledge", name)
	m.run(0, "verify", "--store", "store").says("acknowledges")
	m.run(1, "verify", "--store", "store", "--trust", "kit.json")
	m.run(0, "acknowledge", name, "--trust", "link.json")
	m.run(0, "verify", "--store", "store", "--trust", "kit.json")

	m.run(3, "acknowledge", name, "other", "--undo").says("nothing was changed")
	m.run(0, "acknowledge", name, "--undo")
	m.run(1, "verify", "--store", "store")
}
