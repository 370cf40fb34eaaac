// Package doctest runs the commands of a Markdown page, so that the manual
// stays true.
//
// Each line of an sh block is a command, and a backslash continues it. It must
// exit 0, or N if it ends in the comment "# exits N". A text block that directly
// follows is part of what the block prints; see [Block.Check].
package doctest

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// A Block is one sh block.
type Block struct {
	// Heading is the last one before the block, without its # signs.
	Heading  string
	Commands []Command
	// Output holds the lines of the text block after it, if any.
	Output []string
}

// A Command is one command of a block.
type Command struct {
	Line int
	Text string
	Exit int
}

// Read returns the blocks of a page, given its path from the top of the checkout.
func Read(t testing.TB, page string) []Block {
	t.Helper()
	markdown, err := os.ReadFile(filepath.Join(testbin.Root(), page))
	if err != nil {
		t.Fatal(err)
	}
	blocks := Parse(string(markdown))
	if len(blocks) == 0 {
		t.Fatalf("%s has no commands", page)
	}
	return blocks
}

// Parse returns the blocks of Markdown text.
func Parse(markdown string) (blocks []Block) {
	lines := strings.Split(strings.ReplaceAll(markdown, "\r\n", "\n"), "\n")
	heading, afterCommands := "", false
	for i := 0; i < len(lines); i++ {
		line := strings.TrimSpace(lines[i])
		language, fenced := strings.CutPrefix(line, "```")
		if !fenced {
			if strings.HasPrefix(line, "#") {
				heading = strings.TrimLeft(line, "# ")
			}
			afterCommands = afterCommands && line == ""
			continue
		}
		first := i + 1
		for i = first; i < len(lines) && strings.TrimSpace(lines[i]) != "```"; {
			i++
		}
		if language == "sh" {
			blocks = append(blocks, Block{Heading: heading, Commands: parseCommands(lines[first:i], first+1)})
		} else if language == "text" && afterCommands {
			blocks[len(blocks)-1].Output = lines[first:i]
		}
		afterCommands = language == "sh"
	}
	return blocks
}

var exitComment = regexp.MustCompile(`\s# exits (\d+)\b`)

func parseCommands(lines []string, firstLine int) (commands []Command) {
	for i := 0; i < len(lines); i++ {
		c := Command{Line: firstLine + i, Text: strings.TrimSpace(lines[i])}
		for strings.HasSuffix(c.Text, `\`) && i+1 < len(lines) {
			i++
			c.Text += "\n" + strings.TrimSpace(lines[i])
		}
		if match := exitComment.FindStringSubmatch(c.Text); match != nil {
			c.Exit, _ = strconv.Atoi(match[1]) // an absurd code fails when it is compared
		}
		if c.Text != "" && !strings.HasPrefix(c.Text, "#") {
			commands = append(commands, c)
		}
	}
	return commands
}

// varying matches what differs from run to run, in text that has been through
// regexp.QuoteMeta.
var varying = regexp.MustCompile(`\b(?:ses|op)_\w+|\b[0-9a-f]{12,}\b|\d+|\s+|…`)

// Check reports the first line of the block's output that was not printed, in
// order. Numbers, digests, ids and spacing may differ, and … stands for any text.
func (b Block) Check(printed string) error {
	rest := printed
	for _, line := range b.Output {
		pattern := varying.ReplaceAllStringFunc(regexp.QuoteMeta(strings.TrimSpace(line)), func(part string) string {
			switch {
			case part == "…":
				return ".*?"
			case strings.TrimSpace(part) == "":
				return ` +`
			case strings.Contains(part, "_"):
				kind, _, _ := strings.Cut(part, "_")
				return kind + `_\w+`
			case len(part) >= 12:
				return `[0-9a-f]+`
			}
			return `\d+`
		})
		if pattern == "" || pattern == ".*?" {
			continue
		}
		match := regexp.MustCompile(`(?m)^ *` + pattern + ` *$`).FindStringIndex(rest)
		if match == nil {
			return fmt.Errorf("the page shows\n%s\nbut the commands printed\n%s", line, printed)
		}
		rest = rest[match[1]:]
	}
	return nil
}
