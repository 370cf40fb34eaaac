package export_test

import (
	"errors"
	"fmt"
	"net/http"
	"path"
	"sync/atomic"
	"testing"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/export"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/witnesstest"
	"github.com/spoor-audit/spoor/verify"
)

func (m *machine) witnesses(threshold string, count int) (*checkpoint.Policy, []*witnesstest.Witness) {
	var all []*witnesstest.Witness
	for i := range count {
		all = append(all, witnesstest.New(m.t, fmt.Sprint("w", i), m.signer.VerifierKey()))
	}
	return must.Get(checkpoint.ParsePolicy(witnesstest.Policy(threshold, all...))), all
}

func TestLateCosignaturesAreFilledIn(t *testing.T) {
	m := newMachine(t, 100)
	server, store := newBucket(t)
	policy, witnesses := m.witnesses("all", 2)
	opts := export.Options{Policy: policy}

	witnesses[1].Inject(witnesstest.Faults{Status: http.StatusNotFound})
	report := m.try(opts, store)
	if !report.Stores[0].Added || !errors.Is(report.Shortfall, checkpoint.ErrNoQuorum) || report.Witnesses[1].Err == nil {
		t.Fatalf("with one witness down: %+v", report)
	}
	if stored := m.read(policy, store); len(stored.Cosignatures) != 1 || !errors.Is(stored.Shortfall, checkpoint.ErrNoQuorum) {
		t.Fatalf("read %+v", stored)
	}

	witnesses[1].Inject(witnesstest.Faults{})
	for _, want := range []int{1, 0} {
		if s := m.export(opts, store).Stores[0]; s.Added || s.Cosignatures != want || len(server.Keys("/cosignatures/")) != 1 {
			t.Fatalf("%+v, with %v", s, server.Keys(""))
		}
	}
	must.OK(t, m.read(policy, store).Shortfall)
	// A reader without the policy still passes the cosignatures on.
	must.Get(policy.Check(export.ReadNewest(t.Context(), []export.Store{store}, m.trust, nil).Signed))

	// What is stored meets the policy, so a witness may be down now.
	witnesses[0].Inject(witnesstest.Faults{Status: http.StatusNotFound})
	m.export(opts, store)
	// The quorum is about the newest checkpoint.
	m.grow(10).export(export.Options{}, store)
	if stored := m.read(policy, store); len(stored.Cosignatures) > 0 || stored.Shortfall == nil {
		t.Errorf("read %+v", stored)
	}
}

func TestPlantedCosignaturesCountForNothingAndBlockNothing(t *testing.T) {
	m := newMachine(t, 100)
	server, store := newBucket(t)
	policy, _ := m.witnesses("all", 1)
	earlier := content(t, store, m.export(export.Options{Policy: policy}, store).Stores[0].Name)
	name := m.grow(10).export(export.Options{}, store).Stores[0].Name
	planted := path.Join(path.Dir(path.Dir(name)), "cosignatures", path.Base(name))
	server.Put(planted, earlier)
	server.Put(planted+"junk", []byte("junk"))
	if stored := m.read(policy, store); stored.Shortfall == nil {
		t.Fatalf("another checkpoint's cosignature counted: %+v", stored)
	}
	m.export(export.Options{Policy: policy}, store)
	must.OK(t, m.read(policy, store).Shortfall)
}

func TestWitnessOutlivesTheStore(t *testing.T) {
	m := newMachine(t, 100)
	policy, witnesses := m.witnesses("any", 1)
	opts := export.Options{Policy: policy, Mirror: true}
	old := m.backup()
	_, rolledBack := newBucket(t)
	old.export(opts, rolledBack)
	_, lost := newBucket(t)
	m.grow(100).export(opts, lost)

	// The store was put back with the journal, so nothing is new.
	expectCause(t, old.try(opts, rolledBack).Journal.Findings, verify.RolledBack)

	wiped, store := newBucket(t)
	if f := expectCause(t, old.try(opts, store).Journal.Findings, verify.RolledBack); f.Sequence != old.size+1 || f.Through != m.size {
		t.Errorf("%+v", f)
	}
	expectCause(t, old.grow(200).try(opts, store).Journal.Findings, verify.Forked)
	for _, as409 := range []bool{false, true} {
		witnesses[0].Inject(witnesstest.Faults{Fork409: as409})
		witnesses[0].Remember(m.trust.Origin, m.size, [32]byte{1})
		expectCause(t, m.try(opts, store).Journal.Findings, verify.Forked)
	}
	if keys := wiped.Keys(""); len(keys) > len(wiped.Keys("/alarms/")) {
		t.Errorf("shipped %v", keys)
	}
}

func TestOvertakenByAnotherRun(t *testing.T) {
	m := newMachine(t, 100)
	_, store := newBucket(t)
	policy, witnesses := m.witnesses("all", 1)
	opts := m.options(export.Options{Policy: policy, Mirror: true}, store)
	var overtaken atomic.Bool
	witnesses[0].Inject(witnesstest.Faults{Before: func() {
		if !overtaken.Swap(true) {
			m.grow(50)
			must.Get(export.Run(t.Context(), opts))
		}
	}})
	report := must.Get(export.Run(t.Context(), opts))
	if expectSuccess(t, report); report.Checkpoint.Size != witnesses[0].Size(m.trust.Origin) || report.Checkpoint.Size < 150 {
		t.Errorf("%+v", report)
	}
}
