package sshaction

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spoor-audit/spoor/internal/broker/action/catalog"
)

var (
	plainWord = regexp.MustCompile(`^[\w./:@,+-][\w./:@,+=-]*$`)
	// reservedWords mean something else to a shell in the place of a program.
	reservedWords = strings.Fields("case coproc do done elif else esac fi for function if in select then time until while")
	// Backslashes leave the quotes too, since fish gives them a meaning inside.
	quoteEscapes = strings.NewReplacer(`'`, `'\''`, `\`, `'\\'`)
)

// quoteCommand returns the string that a shell splits back into exactly words.
func quoteCommand(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		special := i == 0 && (strings.Contains(word, "=") || slices.Contains(reservedWords, word))
		quoted[i] = word
		if special || !plainWord.MatchString(word) {
			quoted[i] = "'" + quoteEscapes.Replace(word) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// showTemplates spells a command with its placeholders.
func showTemplates(argv []catalog.Template) string {
	words := make([]string, len(argv))
	for i, t := range argv {
		words[i] = t.String()
		if !plainWord.MatchString(t.Fill(func(string) string { return "x" })) {
			words[i] = quoteCommand(words[i : i+1])
		}
	}
	return strings.Join(words, " ")
}
