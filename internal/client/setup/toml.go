package setup

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
)

const tomlSection = "mcp_servers"

// mergeTOML appends Codex's table for the server, or edits the one that is there.
func mergeTOML(text []byte, l Launch) ([]byte, error) {
	want := map[string]any{}
	if err := toml.Unmarshal(text, &want); err != nil {
		if decode, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, _ := decode.Position()
			err = fmt.Errorf("line %d: %w", line, err)
		}
		return nil, fmt.Errorf("it is not TOML: %w", err)
	}
	entry := subtable(subtable(want, tomlSection), l.Name)
	if entry["url"] != nil {
		return nil, errRemote
	}
	command, args := "command = "+quote(l.Program), "args = "+quoteList(l.shimArgs())
	merged := text
	if len(entry) == 0 {
		merged = fmt.Appendf(endParagraph(text), "[%s.%s]\n%s\n%s\n", tomlSection, l.Name, command, args)
	} else {
		merged = setInTable(merged, l.Name, entry, args)
		merged = setInTable(merged, l.Name, entry, command)
	}

	// TOML has several ways to spell a table. Whatever the edit missed or broke shows here.
	got := map[string]any{}
	if toml.Unmarshal([]byte(command+"\n"+args), &entry) != nil || toml.Unmarshal(merged, &got) != nil || !sameTOML(got, want) {
		return nil, fmt.Errorf("the way in which it spells %s cannot be edited without loss", tomlSection)
	}
	return merged, nil
}

func subtable(parent map[string]any, name string) map[string]any {
	table, ok := parent[name].(map[string]any)
	if !ok {
		table = map[string]any{}
		parent[name] = table
	}
	return table
}

func sameTOML(a, b map[string]any) bool {
	encodedA, errA := toml.Marshal(a)
	encodedB, errB := toml.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(encodedA, encodedB)
}

func endParagraph(text []byte) []byte {
	text = slices.Clone(text)
	for len(text) > 0 && !bytes.HasSuffix(text, []byte("\n\n")) {
		text = append(text, '\n')
	}
	return text
}

// setInTable puts "key = value" into the server's table, whose settings are
// now those of entry. Where it cannot, it leaves the text alone.
func setInTable(text []byte, name string, entry map[string]any, line string) []byte {
	key, _, _ := strings.Cut(line, " ")
	var setting map[string]any
	if toml.Unmarshal([]byte(line), &setting) != nil || reflect.DeepEqual(setting[key], entry[key]) {
		return text
	}
	var parser unstable.Parser
	parser.Reset(text)
	for inside := false; parser.NextExpression(); {
		node := parser.Expression()
		start, end := int(node.Raw.Offset), int(node.Raw.Offset+node.Raw.Length)
		switch keys, keysEnd := keysOf(node); {
		case node.Kind != unstable.KeyValue:
			inside = slices.Equal(keys, []string{tomlSection, name})
			if inside && entry[key] == nil {
				rest, _, _ := bytes.Cut(text[keysEnd:], []byte("\n"))
				end = keysEnd + len(rest)
				return slices.Concat(text[:end], []byte("\n"+line), text[end:])
			}
		case inside && slices.Equal(keys, []string{key}):
			if old := text[start:end]; bytes.Contains(old, []byte("\n")) && bytes.Contains(old, []byte("#")) {
				return text
			}
			return slices.Concat(text[:start], []byte(line), text[end:])
		}
	}
	return text
}

func keysOf(node *unstable.Node) (keys []string, end int) {
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		keys = append(keys, string(part.Data))
		end = int(part.Raw.Offset + part.Raw.Length)
	}
	return keys, end
}
