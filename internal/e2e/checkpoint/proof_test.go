package checkpoint_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
)

func TestProveAndCheck(t *testing.T) {
	m := newMachine(t)
	m.run(3, "prove", "7", "--store", "store").says("no checkpoint of this log")
	m.run(0, "export", "--store", "store")
	covered := m.Size()
	m.Grow(2)
	m.write("trust.json", m.read(m.Home.Trust()))
	for _, sequence := range []uint64{1, 7, covered} {
		m.run(0, "prove", fmt.Sprint(sequence), "--store", "store", "-o", "proof")
		m.run(0, "check-proof", "proof", "--trust", "trust.json").says("proof: valid\n", fmt.Sprintf("sequence: %d\n", sequence), m.Digest(sequence).String())
		m.run(0, "check-proof", "proof", "--json").says(`{"valid":true,`, fmt.Sprintf(`"checkpoint_size":%d,`, covered), `"identity":false`)
	}
	m.run(3, "prove", fmt.Sprint(covered+1), "--store", "store").says("in no checkpoint yet", "sp audit export")
	m.run(3, "prove", "9999", "--store", "store").says("there is no record 9999")
	m.run(3, "prove", "7", "--store", "store", "--journal", "nowhere", "--trust", "trust.json").says("no journal")
	m.run(2, "prove", "0", "--store", "store")
	m.run(2, "prove", "7")

	proof := m.run(0, "prove", "activity:7", "--store", "store", "--journal", m.Home.Journal()).says("\nindex 6\n").Stdout
	must.OK(m.t, os.RemoveAll(string(m.Home)))
	m.write("mailed", "\ufeff\r\n"+strings.ReplaceAll(proof, "\n", " \r\n")+"\r\n")
	m.run(0, "check-proof", "mailed", "--trust", "trust.json")
}

func TestProofVerdicts(t *testing.T) {
	m := newMachine(t)
	m.run(0, "export", "--store", "store")
	proof := m.run(0, "prove", "7", "--store", "store").Stdout
	lines := strings.Split(proof, "\n")
	stranger := witnesstest.NewLog(t, 1)
	for _, test := range []struct {
		code         int
		proof, trust string
	}{
		{1, strings.Replace(proof, "index 6", "index 7", 1), m.Home.Trust()},
		{1, strings.Replace(proof, lines[3], lines[4], 1), m.Home.Trust()},
		{1, strings.Replace(proof, lines[3], lines[4], 1), stranger.Home.Trust()}, // damage outranks an unknown key
		{1, proof[:len(proof)/2], m.Home.Trust()},
		{3, proof, stranger.Home.Trust()},
		{3, strings.Replace(proof, "@v1", "@v2", 1), m.Home.Trust()},
		{3, "", m.Home.Trust()},
		{3, proof, "absent.json"},
	} {
		m.write("proof", test.proof)
		m.run(test.code, "check-proof", "proof", "--trust", test.trust).omits("proof: valid")
		m.run(test.code, "check-proof", "proof", "--trust", test.trust, "--json").says(`{"valid":false,"error":`)
	}
	m.run(2, "check-proof", "proof", "--policy", "")
}

func TestProofWithWitnesses(t *testing.T) {
	m := newMachine(t)
	early, late := witnesstest.New(t, "early", m.Signer.VerifierKey()), witnesstest.New(t, "late", m.Signer.VerifierKey())
	policy := witnesstest.PolicyFile(t, "all", early, late)
	late.Inject(witnesstest.Faults{Status: 400})
	m.run(4, "export", "--store", "store", "--policy", policy)
	m.run(4, "prove", "7", "--store", "store", "--policy", policy).omits("index")
	m.run(0, "prove", "7", "--store", "store", "-o", "proof")
	m.run(4, "check-proof", "proof", "--policy", policy).says("witness early: cosigned", "no cosignature from late")

	late.Inject(witnesstest.Faults{})
	m.run(0, "export", "--store", "store", "--policy", policy)
	m.run(0, "prove", "7", "--store", "store", "-o", "proof")
	m.run(0, "check-proof", "proof", "--policy", policy).says("witness early: cosigned", "witness late: cosigned")

	forged := []byte(m.read("proof"))
	if at := &forged[len(forged)-30]; *at == 'A' {
		*at = 'B'
	} else {
		*at = 'A'
	}
	m.write("proof", string(forged))
	m.run(1, "check-proof", "proof", "--policy", policy).says("bad signature")
}

func TestNoProofFromATamperedJournal(t *testing.T) {
	m := newMachine(t)
	backup, fork := m.Copy(), m.Copy()
	m.Grow(5)
	fork.Grow(9)
	m.run(0, "export", "--store", "store")
	must.OK(m.t, os.Remove(m.Home.Journal()+"/"+chain.SegmentID{Journal: chain.Actions, First: 1}.Path()))
	for _, log := range []*witnesstest.Log{backup, fork, m.Log} {
		m.run(1, "prove", "7", "--store", "store", "--journal", string(log.Home)).says("sp audit verify").omits("index")
	}
}
