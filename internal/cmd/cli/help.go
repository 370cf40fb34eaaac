package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/spoor-audit/spoor/internal/ui/term"
)

// maxHelpWidth keeps paragraphs readable on a wide terminal.
const maxHelpWidth = 100

// Group makes the help list the named subcommands together, under a title.
func Group(parent *cobra.Command, title string, names ...string) {
	parent.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range parent.Commands() {
		if slices.Contains(names, cmd.Name()) {
			cmd.GroupID = title
		}
	}
}

func printHelp(cmd *cobra.Command, _ []string) {
	w := cmd.OutOrStdout()
	fmt.Fprint(w, help(cmd, min(term.Width(w), maxHelpWidth)))
}

// help fits a command's help to a width, unless that is 0. The exit codes go last.
func help(cmd *cobra.Command, width int) string {
	const codesTitle = "\n\nExit codes:"
	description, codes, hasCodes := strings.Cut(cmp.Or(cmd.Long, cmd.Short+"."), codesTitle)
	if width > 0 {
		description = joinProse(description)
	}
	text := description + "\n\n" + strings.TrimSpace(cmd.UsageString())
	if hasCodes {
		text += codesTitle + codes
	}
	sections := strings.Split(text, "\n\n")
	for i, section := range sections {
		if !strings.HasPrefix(section, "Examples:") { // which must stay fit to be pasted
			sections[i] = term.FoldTo(section, width, "")
		}
	}
	return strings.Join(sections, "\n\n") + "\n"
}

// joinProse makes one line of each run of lines that are not indented.
func joinProse(text string) string {
	var joined []string
	inProse := false
	for line := range strings.SplitSeq(text, "\n") {
		isProse := line != "" && line[0] != ' '
		if isProse && inProse {
			joined[len(joined)-1] += " " + line
		} else {
			joined = append(joined, line)
		}
		inProse = isProse
	}
	return strings.Join(joined, "\n")
}
