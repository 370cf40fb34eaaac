//go:build unix

package handover

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sigstore/sigstore/pkg/cryptoutils"

	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/internal/testkit/tsatest"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
)

type report struct {
	Result, Root, Command string
	Time                  time.Time
	Verdict               json.RawMessage
	Checks                []struct {
		Name string
		Made bool
	}
	Inputs []struct {
		Role, Path, SHA256 string
		Size               int
	}
	Checkpoints  []struct{ Root string }
	Cosignatures []struct{ Witness string }
	Timestamps   []struct{ Size uint64 }
	Program      struct{ SHA256 string }
}

func text(path string) string { return string(must.Get(os.ReadFile(path))) }

func sum(path string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text(path)))) }

// reportOn returns the JSON report, having checked the hashes of the files on disk.
func reportOn(t *testing.T, code int, args ...string) (r report, roles, made string) {
	t.Helper()
	audit(t, code, append(args, "--report", "r.json")...)
	must.OK(t, json.Unmarshal([]byte(text("r.json")), &r))
	for _, in := range r.Inputs {
		if !strings.HasSuffix(roles, in.Role+";") {
			roles += in.Role + ";"
		}
		if in.Role != "in the archive" && (in.SHA256 != sum(in.Path) || in.Size != len(text(in.Path))) {
			t.Errorf("wrong: %+v", in)
		}
	}
	for _, c := range r.Checks {
		if c.Made {
			made += c.Name + ";"
		}
	}
	return r, roles, made
}

func TestReportNamesAllThatTheVerdictRestsOn(t *testing.T) {
	t.Chdir(t.TempDir())
	log, authority := witnesstest.NewLog(t, 30), tsatest.New(t)
	t.Setenv("SPOOR_HOME", string(log.Home))
	t.Setenv("SPOOR_STORE", "it's a store")
	policy := witnesstest.PolicyFile(t, "all", witnesstest.New(t, "north", log.Trust.Keys...))
	audit(t, 0, "export", "--policy", policy, "--tsa", authority.URL)
	audit(t, 0, "snapshot", "-o", "s.zip")

	args := []string{"verify", "s.zip", "--trust", string(log.Home), "--policy", policy, "--tsa-ca", authority.RootsFile, "--max-lag", "2d"}
	r, roles, made := reportOn(t, 0, args...)
	program, root := testbin.Build(t, "cmd/sp-audit"), log.Checkpoint(log.Size()).Root.String()
	got := fmt.Sprintln(r.Result, roles, made, r.Root, r.Checkpoints, r.Cosignatures, r.Timestamps, r.Program)
	want := fmt.Sprintf("valid archive;in the archive;trust file;witness policy;timestamp roots; chain;seals;identity;rollback;witnesses;timestamp; %[1]s [{%[1]s}] [{north}] [{%d}] {%s}\n",
		root, log.Size(), sum(program))
	if got != want || r.Time.IsZero() {
		t.Errorf("got  %swant %s", got, want)
	}

	// The command needs nothing from the environment.
	repeat := exec.Command("/bin/sh", "-c", r.Command+" --json")
	repeat.Env = []string{"PATH=" + filepath.Dir(program)}
	if out := testbin.Run(t, repeat); out.Code != 0 || strings.TrimSpace(out.Stdout) != string(must.Get(json.Marshal(r.Verdict))) {
		t.Errorf("%s gives %+v, and the report has %s", r.Command, out, r.Verdict)
	}

	audit(t, 0, append(args, "--report", "r.html")...)
	contains(t, text("r.html"), "<h2>Valid</h2>", root, sum("s.zip"), sum(log.Home.Journal()+"/head"), sum(program), "north, at 20", "existed by 20")

	t.Setenv("SPOOR_STORE", "")
	if _, roles, made := reportOn(t, 0, "verify"); roles != "journal;trust file;" || made != "chain;seals;" {
		t.Errorf("of a home: %s %s", roles, made)
	}
	audit(t, 0, "verify", "--report", "r.html")
	contains(t, text("r.html"), "Valid, with identity and rollback not checked")
}

func TestReportsOfFailures(t *testing.T) {
	inCase(t)
	must.OK(t, os.Mkdir("empty", 0o700))
	audit(t, 3, "verify", machine, "--store", "empty", "--report", "r.html")
	if page := text("r.html"); !strings.Contains(page, "<h2>No verdict</h2>") || strings.Contains(page, "chain: valid") {
		t.Errorf("without a verdict:\n%s", page)
	}

	flipByte(t, firstActions)
	must.OK(t, os.WriteFile(machine+"/journal/<script>\u202e\x1b", nil, 0o600))
	must.OK(t, os.Rename("case/disk", "case/<script>\u202e"))
	if r, _, _ := reportOn(t, 1, "verify", pack(t, "case", "damaged.zip")); r.Result != "broken" || r.Root != "" {
		t.Errorf("of damage: %+v", r)
	}
	audit(t, 1, "verify", "damaged.zip", "--report", "r.html")
	contains(t, text("r.html"), "Broken, from sequence", "cause: modified", "&lt;script&gt;")
	if page := text("r.html"); strings.Contains(page, "<script") || strings.ContainsAny(page+text("r.json"), "\u202e\x1b") {
		t.Errorf("hostile text got through:\n%s", page)
	}

	must.OK(t, os.Truncate("damaged.zip", 5000))
	if r, roles, made := reportOn(t, 3, "verify", "damaged.zip"); r.Result != "no-verdict" || roles != "refused;" || made != "" {
		t.Errorf("of a bad archive: %+v", r)
	}
}

func TestReportIsSignedAndReplacesOnlyAReport(t *testing.T) {
	inCase(t)
	private, public, err := cryptoutils.GeneratePEMEncodedECDSAKeyPair(elliptic.P256(), nil)
	must.OK(t, err)
	must.OK(t, os.WriteFile("key", private, 0o600))
	must.OK(t, os.WriteFile("pub", public, 0o600))
	t.Setenv("PATH", filepath.Dir(testbin.Build(t, "checkpoint/sigstore/testdata/sigstore-kms-pemfile"))+":"+os.Getenv("PATH"))
	for _, ref := range []string{"key", "pemfile://" + must.Get(filepath.Abs("key"))} {
		audit(t, 0, "verify", machine, "--report", "r.html", "--sign-key", ref)
		digest := sha256.Sum256([]byte(text("r.html")))
		key := must.Get(cryptoutils.UnmarshalPEMToPublicKey(public)).(*ecdsa.PublicKey)
		if !ecdsa.VerifyASN1(key, digest[:], must.Get(base64.StdEncoding.DecodeString(text("r.html.sig")))) {
			t.Errorf("the signature by %s does not verify", ref)
		}
	}
	audit(t, 0, "verify", machine, "--report", "r.html")
	contains(t, audit(t, 3, "verify", machine, "--report", "unsigned.html", "--sign-key", "pub").Stderr, "no report was written", "public key")
	for _, args := range [][]string{
		{"--report", machine + "/trust.json"}, {"--report", machine + "/journal/r.html"}, {"--report", "r.pdf"}, {"--sign-key", "key"},
		{"--report", "unsigned.html", "--sign-key", string(private)}, {"--report", "unsigned.html", "--store", "s3://me:secret@bucket"},
	} {
		audit(t, 2, append([]string{"verify", machine}, args...)...)
	}
	flipByte(t, firstActions)
	audit(t, 1, "verify", machine, "--report", "unsigned.html", "--sign-key", "absent")
	for _, name := range []string{"r.html.sig", "unsigned.html"} {
		if _, err := os.Stat(name); err == nil {
			t.Errorf("%s is there", name)
		}
	}
}

func TestNoReportOnAJournalThatChangesMeanwhile(t *testing.T) {
	t.Chdir(t.TempDir())
	log := witnesstest.NewLog(t, 5)
	// verify reads its trust file after the first hashes, and waits there for this pipe.
	testbin.Expect(t, 0, "mkfifo", "trust")
	go func() {
		pipe := must.Get(os.OpenFile("trust", os.O_WRONLY, 0))
		defer pipe.Close()
		log.Grow(1)
		must.Get(pipe.WriteString(text(log.Home.Trust())))
	}()
	out := audit(t, 3, "verify", string(log.Home), "--trust", "trust", "--report", "r.json")
	contains(t, out.Stderr, "no report was written: a file changed", "sp audit snapshot")
}
