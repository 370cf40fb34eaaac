package chain_test

import (
	"bytes"
	"slices"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/forge"
	"github.com/spoor-audit/spoor/internal/testkit/must"
)

func TestTreeAgreesWithTlog(t *testing.T) {
	log := sample().Final
	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, i := range indexes {
			hashes = append(hashes, stored[i])
		}
		return hashes, nil
	})
	var tree chain.Frontier
	var previous chain.Digest
	var ids []chain.NodeID
	for i, p := range log.Places() {
		leaf := slices.Concat(previous[:], p.Record[:len(p.Record)-chain.DigestBytes])
		hashes, _ := tlog.StoredHashes(int64(i), leaf, reader)
		stored, previous = append(stored, hashes...), p.Digest()
		tree.Append(0, previous)
		if root, _ := tlog.TreeHash(int64(i+1), reader); chain.Digest(root) != tree.Root() {
			t.Fatalf("the roots differ at size %d", i+1)
		}
		for level := range uint(len(hashes)) {
			ids = append(ids, chain.NodeID{Level: level, Index: uint64(i) >> level})
		}
	}
	for start := range ids {
		// Later starts skip pairs, and rely on the segment records.
		asked := slices.Clone(ids[start:])
		slices.Reverse(asked)
		nodes, err := chain.Nodes(log.FS(), asked)
		if err != nil {
			t.Fatal(err)
		}
		for i, id := range asked {
			if nodes[i] != chain.Digest(stored[tlog.StoredHashIndex(int(id.Level), int64(id.Index))]) {
				t.Fatalf("node %+v differs", id)
			}
		}
	}
	if _, err := chain.Nodes(log.FS(), []chain.NodeID{{Index: log.Size()}}); err == nil {
		t.Error("got a node past the end")
	}
}

func TestOriginNames(t *testing.T) {
	for name, ok := range map[string]bool{"example.com/a-1": true, "": false, "a b": false, "a+b": false, "a\n": false, "é": false, string(bytes.Repeat([]byte("a"), 256)): false} {
		if err := chain.CheckOriginName(name); (err == nil) != ok {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func FuzzRecord(f *testing.F) {
	for _, p := range sample().Resumed.Places() {
		f.Add([]byte(p.Record))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		if len(b) >= chain.HeaderBytes {
			b = slices.Clone(b)
			forge.FixChecksum(b[:chain.HeaderBytes]) // or the fuzzer would never get past it
		}
		r, err := chain.ParseRecord(b)
		if err != nil {
			return
		}
		if h := r.Header(); h.Length != len(b) || len(r.Payload()) != len(b)-chain.MinRecordBytes {
			t.Fatalf("%+v from %d bytes", h, len(b))
		}
		_, originErr := chain.ParseOrigin(r)
		_, startErr := chain.ParseSegmentStart(r)
		_, sealErr := chain.ParseSeal(r)
		_, keyErr := chain.ParseKey(r)
		_, adoptionErr := chain.ParseAdoption(r)
		parsed := slices.DeleteFunc([]error{originErr, startErr, sealErr, keyErr, adoptionErr}, func(err error) bool { return err != nil })
		hasPayload := !r.Kind().IsEvent() && r.Kind() != chain.KindKeyClose
		if len(parsed) > 1 || r.Validate() == nil && hasPayload != (len(parsed) == 1) {
			t.Fatalf("a %s record parses as %d kinds", r.Kind(), len(parsed))
		}
	})
}

func FuzzHead(f *testing.F) {
	f.Add(sample().Final.Files[chain.HeadPath])
	f.Add(sample().Live.Files[chain.HeadPath])
	f.Fuzz(func(t *testing.T, b []byte) {
		if len(b) > 4 {
			b = slices.Clone(b)
			forge.FixChecksum(b)
		}
		if head, err := chain.ParseHead(b); err == nil && !bytes.Equal(head.Encode(), b) {
			t.Fatal("a head has two encodings")
		}
	})
}

func FuzzSegment(f *testing.F) {
	for name, data := range sample().Stopped.Files {
		if name != chain.HeadPath {
			f.Add(data, uint8(7))
		}
	}
	f.Fuzz(func(t *testing.T, b []byte, readSize uint8) {
		header := b[:min(len(b), chain.SegmentHeaderBytes)]
		if h, err := chain.ParseSegmentHeader(header); err == nil && !bytes.Equal(h.Encode(), header) {
			t.Fatal("a segment header has two encodings")
		}
		scan := func(readSize int) (offsets []int64) {
			for s := chain.NewScanner(bytes.NewReader(b), 0, int64(len(b)), readSize); !s.Done(); {
				if r := s.Peek(); r == nil {
					s.Resync(chain.MaxSegmentBytes)
				} else if offsets = append(offsets, s.Offset()); bytes.HasPrefix(b[s.Offset():], r) {
					s.Skip(r)
				} else {
					t.Fatalf("the record at %d is not the file's", s.Offset())
				}
			}
			return offsets
		}
		if small, large := scan(int(readSize)), scan(0); !slices.Equal(small, large) {
			t.Fatalf("records at %v with small reads, at %v with large ones", small, large)
		}
	})
}

func FuzzFrontierText(f *testing.F) {
	var tree chain.Frontier
	for i := range 11 {
		tree.Append(0, chain.Digest{byte(i)})
	}
	f.Add(must.Get(tree.MarshalText()))
	f.Fuzz(func(t *testing.T, text []byte) {
		var read, again chain.Frontier
		if read.UnmarshalText(text) == nil && (again.UnmarshalText(must.Get(read.MarshalText())) != nil || again != read || again.Root() != read.Root()) {
			t.Errorf("%q does not come back", text)
		}
	})
}
