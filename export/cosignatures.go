package export

import (
	"bytes"
	"context"
	"slices"

	"github.com/spoor-audit/spoor/checkpoint"
)

// maxCosignatureObjects bounds how many are read for one checkpoint. A policy
// has at most 64 witnesses, and each adds one object at most.
const maxCosignatureObjects = 128

// cosignatureLines returns the signature lines, all unchecked, that are stored
// in a checkpoint or arrived later.
func (s logFolder) cosignatureLines(ctx context.Context, c storedCheckpoint) ([]byte, error) {
	lines, fetched := slices.Clone(signatureLines(c.signed)), 0
	for o, err := range s.listContent(ctx, cosignaturesDir) {
		if err != nil {
			return lines, err
		}
		t, ok := treeInName(o.Name)
		past := ok && t.size < c.size // the listing has the newest first
		if past || fetched == maxCosignatureObjects {
			break
		} else if t != c.tree {
			continue
		}
		content, err := s.get(ctx, o, checkpoint.MaxNoteBytes)
		if err != nil {
			return lines, err
		}
		if _, err := checkpoint.Parse(content); err == nil {
			lines = append(lines, signatureLines(content)...)
		}
		fetched++
	}
	return lines, nil
}

// addCosignatures stores cosignatures that came after their checkpoint. The
// object is a whole signed note, so that it can be checked alone.
func (s logFolder) addCosignatures(ctx context.Context, t tree, signed []byte, late []checkpoint.Cosignature) error {
	content := checkpoint.Attach(signed, late...)
	_, err := s.add(ctx, s.path(cosignaturesDir, t.namePrefix()+"-"+shortHash(content)+versionSuffix), content)
	return err
}

// splitNote cuts a signed note at the empty line before its signatures.
func splitNote(signed []byte) (text, signatures []byte) {
	i := bytes.LastIndex(signed, []byte("\n\n"))
	if i < 0 {
		return nil, nil
	}
	return signed[:i+1], signed[i+2:]
}

func signatureLines(signed []byte) []byte {
	_, lines := splitNote(signed)
	return lines
}

// logSigned returns a checkpoint with only the signatures in the log's name.
func logSigned(signed []byte, origin string) []byte {
	text, lines := splitNote(signed)
	bare := append(slices.Clone(text), '\n')
	for line := range bytes.Lines(lines) {
		if bytes.HasPrefix(line, []byte("— "+origin+" ")) {
			bare = append(bare, line...)
		}
	}
	return bare
}

// attachUnchecked adds signature lines that there is no policy to check, for
// whoever has one. It stops before the note would no longer open.
func attachUnchecked(trust *checkpoint.Trust, signed, lines []byte) []byte {
	for line := range bytes.Lines(lines) {
		if bytes.HasPrefix(line, []byte("— "+trust.Origin+" ")) {
			continue
		}
		longer := checkpoint.Attach(signed, checkpoint.Cosignature{Line: string(line)})
		if len(longer) == len(signed) {
			continue
		} else if _, err := trust.Open(longer); err != nil {
			break
		}
		signed = longer
	}
	return signed
}
