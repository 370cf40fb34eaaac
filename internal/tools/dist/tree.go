package main

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"

	"github.com/spoor-audit/spoor/internal/cmd/audit"
	"github.com/spoor-audit/spoor/internal/cmd/cli"
	"github.com/spoor-audit/spoor/internal/cmd/sp"
	"github.com/spoor-audit/spoor/internal/host/file"
)

const (
	docDir = "share/doc/spoor/"
	manDir = "share/man/man1/"
	zshDir = "share/zsh/site-functions/"
)

// A tree maps slash-separated paths to file contents.
type tree map[string][]byte

func (t tree) names() []string { return slices.Sorted(maps.Keys(t)) }

func (t tree) under(dir string) tree {
	moved := tree{}
	for name, content := range t {
		moved[dir+"/"+name] = content
	}
	return moved
}

func modeOf(name string) fs.FileMode {
	if path.Base(path.Dir(name)) == "bin" {
		return 0o755
	}
	return 0o644
}

// newTree lays out the programs in binDir, and all that goes with them, as
// under an installation prefix.
func (r release) newTree(binDir string, programs []string) (tree, error) {
	t := tree{}
	pages, err := filepath.Glob("docs/*.md")
	if err != nil {
		return nil, err
	}
	top, _ := filepath.Glob("*.md")
	for _, source := range slices.Concat(pages, top, []string{"LICENSE"}) {
		if t[docDir+filepath.ToSlash(source)], err = os.ReadFile(source); err != nil {
			return nil, err
		}
	}
	for _, program := range programs {
		if t["bin/"+program], err = os.ReadFile(filepath.Join(binDir, program)); err != nil {
			return nil, err
		}
		if path.Ext(program) == ".exe" {
			continue
		}
		root := commandTree(program)
		if err := errors.Join(r.addManuals(t, root), addCompletions(t, root)); err != nil {
			return nil, err
		}
	}
	return t, nil
}

func commandTree(program string) *cobra.Command {
	if program == "sp" {
		return cli.Root(sp.New())
	}
	return cli.Root(audit.New(program))
}

// addManuals gives sp-audit the same pages as "sp audit", whose names they share.
func (r release) addManuals(t tree, cmd *cobra.Command) error {
	var page bytes.Buffer
	cmd.DisableAutoGenTag, cmd.Long = true, asMarkdown(cmd.Long)
	header := &doc.GenManHeader{Section: "1", Date: &r.time, Source: "Spoor " + r.version, Manual: "Spoor Manual"}
	if err := doc.GenMan(cmd, header, &page); err != nil {
		return err
	}
	t[manDir+strings.ReplaceAll(cmd.CommandPath(), " ", "-")+".1"] = page.Bytes()
	for _, sub := range cmd.Commands() {
		if !sub.IsAvailableCommand() {
			continue
		}
		if err := r.addManuals(t, sub); err != nil {
			return err
		}
	}
	return nil
}

// asMarkdown fences the paragraphs of a help text that are laid out with
// spaces, which the manual would otherwise run together.
func asMarkdown(help string) string {
	paragraphs := strings.Split(help, "\n\n")
	for i, paragraph := range paragraphs {
		if strings.Contains("\n"+paragraph, "\n  ") {
			paragraphs[i] = "```\n" + paragraph + "\n```"
		}
	}
	return strings.Join(paragraphs, "\n\n")
}

func addCompletions(t tree, root *cobra.Command) error {
	var bash, zsh, fish bytes.Buffer
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	t["share/bash-completion/completions/"+root.Name()] = bash.Bytes()
	t[zshDir+"_"+root.Name()] = zsh.Bytes()
	t["share/fish/vendor_completions.d/"+root.Name()+".fish"] = fish.Bytes()
	return err
}

// install renames each file into place, which works while the broker runs.
func (r release) install(prefix string) error {
	t, err := r.newTree("bin", []string{"sp", "sp-audit"})
	if err != nil {
		return err
	}
	for _, name := range t.names() {
		target := filepath.Join(prefix, filepath.FromSlash(name))
		if err = os.MkdirAll(filepath.Dir(target), 0o755); err == nil {
			err = file.Write(target, t[name], modeOf(name))
		}
		if err != nil {
			return fmt.Errorf("%w\nchoose a folder of your own with: make install PREFIX=DIR", err)
		}
	}
	fmt.Println("installed sp and sp-audit in", filepath.Join(prefix, "bin"))
	return nil
}
