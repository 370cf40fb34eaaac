package catalog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// A Path names a setting: its keys, and the indexes of lists.
type Path []string

// With returns the path of something inside p.
func (p Path) With(keys ...string) Path { return slices.Concat(p, keys) }

func (p Path) id() string { return strings.Join(p, "\x00") }

// lines knows where each setting first appears, which the TOML decoder does not say.
type lines struct {
	breaks []int
	byPath map[string]int
}

// indexLines reads text that is known to be valid TOML.
func indexLines(text []byte) lines {
	l := lines{byPath: map[string]int{}}
	for at, c := range text {
		if c == '\n' {
			l.breaks = append(l.breaks, at)
		}
	}
	var parser unstable.Parser
	parser.Reset(text)
	var section Path
	for parser.NextExpression() {
		if node := parser.Expression(); node.Kind == unstable.KeyValue {
			l.addValue(l.addKey(section, node), node.Value())
		} else {
			section = l.addKey(nil, node)
		}
	}
	return l
}

func (l lines) add(p Path, node *unstable.Node) {
	if _, seen := l.byPath[p.id()]; !seen && node.Raw.Length > 0 {
		before, _ := slices.BinarySearch(l.breaks, int(node.Raw.Offset))
		l.byPath[p.id()] = before + 1
	}
}

func (l lines) addKey(p Path, node *unstable.Node) Path {
	for keys := node.Key(); keys.Next(); {
		p = p.With(string(keys.Node().Data))
		l.add(p, keys.Node())
	}
	return p
}

func (l lines) addValue(p Path, node *unstable.Node) {
	children := node.Children()
	for i := 0; children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			l.addValue(l.addKey(p, child), child.Value())
		} else {
			item := p.With(strconv.Itoa(i))
			l.add(item, child)
			l.addValue(item, child)
		}
	}
}

// of returns the line of a setting, or else of the nearest table around it.
func (l lines) of(p Path) int {
	for ; len(p) > 0; p = p[:len(p)-1] {
		if line, ok := l.byPath[p.id()]; ok {
			return line
		}
	}
	return 1
}
