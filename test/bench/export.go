package main

import (
	"fmt"
	"path/filepath"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/synth"
)

const newRecords = 100

func (b *bench) export() ([]row, error) {
	base, err := b.measureExport(busy)
	if err != nil {
		return nil, err
	}
	big, err := b.measureExport(large)
	if err != nil {
		return nil, err
	}
	what := fmt.Sprintf("export's time for %d new records after %s, against after %s", newRecords, count(largeFactor*b.records), count(b.records))
	return []row{longer(what, big, base, 2)}, nil
}

func (b *bench) measureExport(in input) (sample, error) {
	dir, err := b.clone(in, false)
	if err != nil {
		return sample{}, err
	}
	if err := b.refillLastPair(dir); err != nil {
		return sample{}, err
	}
	appendAndExport := func() (sample, error) {
		size, err := synth.Write(dir, synth.Options{Records: newRecords})
		if err != nil {
			return sample{}, err
		}
		return b.time(job{
			command: []string{b.audit, "export", dir, "--store", filepath.Join(dir, "store"), "--json"},
			says:    []string{fmt.Sprintf(`"size":%d,`, size), `"added":true`},
		})
	}
	// The first export has all of the history to read.
	if _, err := appendAndExport(); err != nil {
		return sample{}, err
	}
	return repeat(appendAndExport)
}

// refillLastPair starts a new pair of segments and gives it a fixed number of
// records, since export reads all of the last pair.
func (b *bench) refillLastPair(dir string) error {
	head, err := chain.ReadHead(journalOf(dir))
	if err != nil {
		return err
	}
	if _, err := synth.Write(dir, synth.Options{Records: 1, SegmentBytes: head.Pair.Lengths[0] + head.Pair.Lengths[1]}); err != nil {
		return err
	}
	_, err = synth.Write(dir, synth.Options{Records: min(b.records/10, 100_000)})
	return err
}
