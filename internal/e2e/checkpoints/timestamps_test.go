package checkpoints_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path"
	"strings"
	"testing"
	"time"

	"filippo.io/age"
	formats "github.com/transparency-dev/formats/proof"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/checkpoint/timestamp"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/tsatest"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
)

// A stampedSite has an authority, whose root is in "ca.pem".
type stampedSite struct {
	*site
	authority *tsatest.Authority
}

func newStampedSite(t *testing.T) stampedSite {
	s := stampedSite{newSite(t), tsatest.New(t)}
	s.write("ca.pem", string(must.Get(os.ReadFile(s.authority.RootsFile))))
	return s
}

// day is later than any record of a synthetic journal.
func day(n int) time.Time { return time.Date(2090, 1, n, 12, 0, 0, 0, time.UTC) }

func existedBy(when time.Time) string { return "existed by " + when.Format(time.RFC3339) }

// exportAt returns the size of the checkpoint.
func (s stampedSite) exportAt(when time.Time, texts ...string) uint64 {
	s.Helper()
	s.authority.Inject(tsatest.Faults{Time: when})
	s.run(0, "export --store store --mirror --tsa "+s.authority.URL, texts...)
	return s.newest("store").Size
}

func (s *site) newest(store string) checkpoint.Checkpoint {
	return must.Get(checkpoint.Parse([]byte(s.read(s.glob(store + "/*/checkpoints/*")[0]))))
}

// bundleLine makes s.bundle of a home's session, counted from the end if negative.
func (s *site) bundleLine(home string, session int) string {
	s.Helper()
	owner := " --journal " + home + " --identity home/identity.txt"
	rows := strings.Split(strings.TrimSpace(s.run(0, "sessions --json"+owner).Stdout), "\n")
	var row struct {
		ID string `json:"session_id"`
	}
	must.OK(s, json.Unmarshal([]byte(rows[(session+len(rows))%len(rows)]), &row))
	identity := must.Get(age.GenerateX25519Identity())
	s.write("reader.txt", identity.String()+"\n")
	return fmt.Sprintf("bundle %s%s --recipient %s -o s.bundle", row.ID, owner, identity.Recipient())
}

func (s *site) expectAbsent(output, text string) {
	s.Helper()
	if strings.Contains(output, text) {
		s.Errorf("%q in:\n%s", text, output)
	}
}

func TestRecordsExistedByTheirTimestamp(t *testing.T) {
	s := newStampedSite(t)
	s.exportAt(day(1), "added the checkpoint, added 1 timestamp")
	s.grow("home", 100)
	size := s.exportAt(day(2))
	s.exportAt(day(3))
	if tokens, asked := s.glob("store/*/timestamps/*.tsr.v1"), s.authority.Requests(); len(tokens) != 2 || asked != 2 {
		t.Errorf("%d requests left %q", asked, tokens)
	}
	s.grow("home", 50)
	s.run(0, "export --store store")

	line := fmt.Sprintf("timestamp: records through sequence %d %s\n", size, existedBy(day(2)))
	s.expectAbsent(s.run(0, "verify --store store --tsa-ca ca.pem", line).Stdout, "note:")
	s.run(0, "verify --store store --tsa-ca ca.pem --json", fmt.Sprintf(`"timestamped_through":%d,"existed_by":"2090-01-02T12:00:00Z"`, size))
	for _, view := range []string{"sessions", "actions --json", "timeline", "show 5"} {
		s.run(0, view+" --identity home/identity.txt --store store --tsa-ca ca.pem", line)
	}
	s.run(0, "timeline --identity home/identity.txt --store store --tsa-ca ca.pem --format html", existedBy(day(2)))
	s.expectAbsent(s.run(0, "verify --store store --json").Stdout, "timestamp")
	s.run(0, "verify --store store --tsa-ca "+tsatest.New(t).RootsFile, "timestamp: none counts", "unknown authority")
	s.run(2, "verify --tsa-ca ca.pem", "need --store")
	s.run(3, "verify --store store --tsa-ca kit.json", "holds no certificate", "hint:")
}

func TestMissedTimestampsAreFilledIn(t *testing.T) {
	s := newStampedSite(t)
	export := "export --store store --store copy --tsa " + s.authority.URL
	for want, faults := range map[string]tsatest.Faults{
		"403 Forbidden": {Status: http.StatusForbidden, Body: []byte("\x1b[2Jno")},
		"rejected":      {Refuse: true},
		"nonce":         {WrongNonce: true},
		"hashed":        {WrongImprint: true},
		"key usage":     {WrongPurpose: true},
		"larger than":   {Body: make([]byte, 1<<20)},
	} {
		s.grow("home", 20)
		s.authority.Inject(faults)
		out := s.run(4, export, "added the checkpoint, got no timestamp", "timestamp authority", want, "hint:")
		s.expectAbsent(out.Stdout+out.Stderr, "\x1b")
	}
	s.authority.Inject(tsatest.Faults{})
	s.run(4, export+" --json --tsa-ca "+tsatest.New(t).RootsFile, `"valid":true`, "unknown authority")
	if tokens, beats := s.glob("store/*/timestamps/*"), s.glob("store/*/heartbeats/*"); len(tokens) > 0 || len(beats) == 0 {
		t.Fatalf("tokens %q, heartbeats %q", tokens, beats)
	}

	s.authority.Requests()
	s.run(0, export+" --tsa-ca ca.pem", "has this checkpoint already, added 6 timestamps")
	if tokens, asked := s.glob("copy/*/timestamps/*"), s.authority.Requests(); len(tokens) != 6 || asked != 6 {
		t.Errorf("%d requests for two stores left %q", asked, tokens)
	}
	s.write(s.glob("store/*/timestamps/*")[0], "garbled")
	s.run(0, "verify --store store --tsa-ca ca.pem", "is ignored: bad timestamp")
	s.run(0, export, "added 1 timestamp")
}

func TestTimestampFlagsOfExportAndItsJob(t *testing.T) {
	s := newStampedSite(t)
	s.run(2, "export --store store --tsa tsa.example.com", "begins with https://")
	s.run(2, "export --store store --tsa-ca ca.pem", "needs --tsa")
	s.run(3, "export --store store --tsa-ca missing.pem --tsa "+s.authority.URL, "missing.pem")
	withPassword := strings.Replace(s.authority.URL, "//", "//me:hunter2@", 1)
	s.expectAbsent(s.run(2, "schedule --every 1h --print cron --store store --tsa "+withPassword, "password").Stderr, "hunter2")
	s.run(0, "schedule --every 1h --print systemd --store store --tsa-ca ca.pem --tsa "+s.authority.URL, "--tsa "+s.authority.URL, "/ca.pem")

	job := "export-job --store store --full-stamp stamp --tsa " + withPassword
	s.authority.Inject(tsatest.Faults{Status: http.StatusServiceUnavailable})
	s.expectAbsent(s.run(4, job, "503").Stderr, "hunter2")
	s.authority.Inject(tsatest.Faults{})
	s.expectAbsent(s.run(0, job, "added 1 timestamp").Stdout, "every stored checkpoint")
}

func TestARecordThatClaimsALaterTimeIsNoted(t *testing.T) {
	s := newStampedSite(t)
	early := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	s.exportAt(early)
	s.grow("home", 100)
	s.exportAt(day(1))
	note := "but " + existedBy(early)
	s.run(0, "verify --store store --tsa-ca ca.pem", existedBy(day(1)), "claims the time", note)
	s.run(0, "prove 7 --store store --earliest -o proof")
	s.run(0, "check-proof proof --tsa-ca ca.pem", "note: record 7 claims the time", note)
	s.run(0, s.bundleLine("home", 0)+" --store store --earliest")
	s.run(0, "verify s.bundle --tsa-ca ca.pem", "claims the time", note)
}

func TestATimestampCountsOnlyBesideASignedCheckpoint(t *testing.T) {
	s := newStampedSite(t)
	s.copy("home", "fork")
	first := s.exportAt(day(1))
	s.grow("home", 100)
	s.exportAt(day(2))
	newest := s.glob("store/*/checkpoints/*")[0]
	note := s.read(newest)
	must.OK(t, os.Remove(s.path(newest)))
	onlyFirst := fmt.Sprintf("through sequence %d %s", first, existedBy(day(1)))
	s.run(0, "verify --store store --tsa-ca ca.pem", onlyFirst, "no checkpoint of that size and root")
	s.write(newest, note)

	// The second token is sound, and says nothing of this branch.
	s.grow("fork", 300)
	s.run(1, "verify fork --store store --tsa-ca ca.pem", "forked", onlyFirst)

	tokens := s.glob("store/*/timestamps/*")
	s.write(tokens[0], s.read(tokens[1]))
	s.write(path.Dir(tokens[0])+"/README", "litter")
	s.run(0, "verify --store store --tsa-ca ca.pem", onlyFirst, "hashed messages")
}

func TestEarliestProofsAndBundles(t *testing.T) {
	s := newStampedSite(t)
	s.run(0, "export --store store")
	s.run(4, "prove 7 --store store --earliest -o proof", "no timestamp or cosignature", "--tsa")
	s.run(4, "prove 7 --store store --tsa-ca ca.pem -o proof", "no timestamp")
	bundle := s.bundleLine("home", 0) + " --store store"
	s.run(4, bundle+" --earliest", "no bundle was written")
	s.run(0, bundle)
	s.run(4, "verify s.bundle --tsa-ca ca.pem", "chain: valid", "the bundle has none")
	s.run(0, "prove 7 --store store -o proof")
	s.run(4, "check-proof proof --tsa-ca ca.pem --json", `"valid":true`, `"timestamped_through":0`)

	var sizes []uint64
	for n := range 3 {
		sizes = append(sizes, s.exportAt(day(n+1)))
		s.grow("home", 50)
	}
	for line, want := range map[string]time.Time{
		"7":                                 day(3),
		fmt.Sprint(sizes[0], " --earliest"): day(1),
		fmt.Sprint(sizes[0]+1, " --earliest --tsa-ca ca.pem"): day(2),
		fmt.Sprint("7 --checkpoint ", sizes[1]):               day(2),
	} {
		s.run(0, "prove --store store -o proof "+line)
		s.run(0, "check-proof proof --trust kit.json --tsa-ca ca.pem", "timestamp: "+existedBy(want))
	}
	s.run(3, fmt.Sprint("prove --store store --earliest ", sizes[2]+1), "in no checkpoint yet")
	s.run(3, "prove 7 --store store --checkpoint 5", `no checkpoint "5"`, "hint:")
	s.run(2, "prove 7 --store store --checkpoint 5 --earliest")
	s.run(3, "prove 7 --store store --earliest --journal mistyped", "no journal")
	s.run(0, "check-proof proof", "timestamp: not checked")
	other := tsatest.New(t)
	s.run(4, "check-proof proof --tsa-ca "+other.RootsFile, "proof: valid", "unknown authority")

	s.run(0, bundle+" --earliest", fmt.Sprint("checkpoint size: ", sizes[0]), "end: proven")
	s.run(0, "verify s.bundle --trust kit.json --tsa-ca ca.pem --json", fmt.Sprintf(`"timestamped_through":%d,"existed_by":"2090-01-01T12:00:00Z"`, sizes[0]))
	s.run(0, "timeline --journal s.bundle --identity reader.txt --tsa-ca ca.pem", existedBy(day(1)))
	s.run(0, "verify s.bundle", "timestamp: not checked")
	s.expectAbsent(s.run(4, "verify s.bundle --home nowhere --tsa-ca ca.pem", "give --trust").Stdout, "existed by")

	// Whoever can add to the store can add tokens of their own, but not hide the true one.
	c, genuine := s.newest("store"), s.glob("store/*/timestamps/*")[0]
	for i := range timestamp.MaxAttached {
		s.write(fmt.Sprintf("%s%d.tsr.v1", strings.TrimSuffix(genuine, ".tsr.v1"), i), string(other.Token(c, tsatest.Faults{})))
	}
	s.run(0, "prove 7 --store store --tsa-ca ca.pem -o proof")
	s.run(0, "check-proof proof --tsa-ca ca.pem", existedBy(day(3)))

	var standard formats.TLogProof
	must.OK(t, standard.Unmarshal([]byte(s.read("proof"))))
	proof := must.Get(checkpoint.ParseProof([]byte(s.read("proof"))))
	c.Size--
	proof.Signed = timestamp.Attach(proof.Signed, s.authority.Token(c, tsatest.Faults{}))
	s.write("proof", string(proof.Encode()))
	s.run(1, "check-proof proof --tsa-ca ca.pem", "proof: invalid", "bad timestamp")
}

func TestEarliestCosignedCheckpoint(t *testing.T) {
	s := newSite(t)
	witness := witnesstest.New(t, "ours", strings.TrimSpace(s.run(0, "key show").Stdout))
	s.write("policy", string(witnesstest.Policy("all", witness)))
	s.run(0, "export --store store")
	size := s.grow("home", 50)
	s.run(0, "export --store store")
	s.run(0, "export --store store --policy policy", "added 1 cosignature")
	s.grow("home", 50)
	s.run(0, "export --store store --policy policy")
	for _, flags := range []string{"", " --policy policy"} {
		s.run(0, "prove 7 --store store --earliest -o proof"+flags)
		s.run(0, "check-proof proof --policy policy", fmt.Sprintf("checkpoint: size %d,", size), "cosigned at")
	}
}
