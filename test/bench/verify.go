package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/verify"
)

const verifyMiB = 64

func (b *bench) verifyCommand(dir string) []string {
	return []string{b.audit, "verify", dir, "--trust", home.Home(dir).Trust()}
}

// verifyJob is sp-audit on an intact journal.
func (b *bench) verifyJob(dir string) (job, error) {
	head, err := chain.ReadHead(journalOf(dir))
	return job{command: b.verifyCommand(dir), says: []string{
		fmt.Sprintf("records: %d\n", head.Size), "chain: valid\n", fmt.Sprintf("seals: valid through sequence %d\n", head.Size),
	}}, err
}

func (b *bench) verify(dir string) (sample, error) {
	j, err := b.verifyJob(dir)
	if err != nil {
		return sample{}, err
	}
	return b.measure(j)
}

// againstPeer compares verify with a peer's verifier.
func (b *bench) againstPeer(name string, peer job, target float64) ([]row, error) {
	ours, err := b.verifyBusy()
	if err != nil {
		return nil, err
	}
	theirs, err := b.measure(peer)
	if err != nil {
		return nil, err
	}
	return []row{faster("verify's speed, against "+name, ours, theirs, target)}, nil
}

func (b *bench) scale() ([]row, error) {
	baseJob, baseErr := b.verifyJob(b.path(busy))
	bigJob, bigErr := b.verifyJob(b.path(large))
	if err := errors.Join(baseErr, bigErr); err != nil {
		return nil, err
	}
	samples, err := inTurn(b.timer(baseJob), b.timer(bigJob))
	if err != nil {
		return nil, err
	}
	base, big := samples[0], samples[1]
	many := count(largeFactor * b.records)
	return []row{
		memory("verify's memory", base, verifyMiB),
		memory("verify's memory at "+many+" records", big, verifyMiB),
		longer("verify's time at "+many+" records, against "+count(b.records), big, base, largeFactor+1),
	}, nil
}

func (b *bench) startup() ([]row, error) {
	version, err := b.measure(job{command: []string{b.audit, "--version"}, says: []string{"format"}})
	if err != nil {
		return nil, err
	}
	short, err := b.verify(b.path(small))
	if err != nil {
		return nil, err
	}
	return []row{longer(fmt.Sprintf("verify's time at %d records, against `sp-audit --version`", smallRecords), short, version, 5)}, nil
}

func (b *bench) damage() (rows []row, err error) {
	clean, err := b.verifyBusy()
	if err != nil {
		return nil, err
	}
	for _, c := range []struct {
		what          string
		records, step int
	}{
		// The strict pass stops at the damage, so late damage costs the most.
		{"one changed record near the end", 1, b.records * 99 / 100},
		{"500 changed records, spread evenly", 500, b.records / 501},
	} {
		dir, first, err := b.damagedCopy(c.records, uint64(c.step))
		if err != nil {
			return rows, err
		}
		damaged, err := b.measure(job{command: b.verifyCommand(dir), code: 1, says: []string{
			"chain: broken\n", fmt.Sprintf("first broken sequence: %d\n", first), "cause: modified\n",
		}})
		if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
			return rows, err
		}
		rows = append(rows, longer("verify's time with "+c.what+", against none", damaged, clean, 2.5))
	}
	return rows, nil
}

// damagedCopy changes a byte in so many events, about step records apart, and
// returns the first one's sequence.
func (b *bench) damagedCopy(records int, step uint64) (dir string, first uint64, err error) {
	if dir, err = b.clone(busy, true); err != nil {
		return "", 0, err
	}
	next := step
	_, err = walk(b.path(busy), func(e *verify.Entry) error {
		if records == 0 || e.Record.Sequence() < next || !e.Record.Kind().IsEvent() {
			return nil
		}
		if records, next = records-1, next+step; first == 0 {
			first = e.Record.Sequence()
		}
		f, err := os.OpenFile(filepath.Join(home.Home(dir).Journal(), e.Segment.Path()), os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = f.WriteAt([]byte{^e.Record.Payload()[0]}, e.Offset+chain.HeaderBytes)
		return errors.Join(err, f.Close())
	})
	syscall.Sync()
	return dir, first, err
}
