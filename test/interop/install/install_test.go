// Package install_test installs Spoor outside the checkout, as its users do.
package install_test

import (
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"filippo.io/age"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
	"github.com/spoor-audit/spoor/test/rig"
)

const tag = "v1.2.3"

// run returns what a command that must succeed printed. None of the caller's
// Spoor, git or make settings reach it.
func run(t *testing.T, dir string, command ...string) string {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, []string{"CGO_ENABLED=0", "GIT_CONFIG_GLOBAL=" + os.DevNull}
	for _, variable := range os.Environ() {
		switch name, _, _ := strings.Cut(variable, "="); name {
		case "SPOOR_HOME", "SPOOR_STORE", "GIT_CONFIG_GLOBAL", "GIT_DIR", "GIT_INDEX_FILE", "MAKEFLAGS", "VERSION", "COMMIT", "DESTDIR":
		default:
			cmd.Env = append(cmd.Env, variable)
		}
	}
	out := testbin.Run(t, cmd)
	if out.Code != 0 {
		t.Fatalf("%q exited %d\n%s%s", command, out.Code, out.Stdout, out.Stderr)
	}
	return out.Stdout
}

func expect(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("no %q in:\n%s", text, output)
		}
	}
}

// publish commits the working tree to a repository of its own, and tags it.
func publish(t *testing.T) (url, commit string) {
	repository := t.TempDir()
	git := func(args ...string) string {
		return run(t, repository, append([]string{"git", "--git-dir", ".", "-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
	}
	git("init", "-q", "--bare")
	git("--work-tree", testbin.Root(), "add", "-A")
	git("--work-tree", testbin.Root(), "commit", "-q", "-m", "Release")
	git("tag", tag)
	return "file://" + repository, strings.TrimSpace(git("rev-parse", "HEAD"))
}

func clone(t *testing.T, url string) string {
	dir := t.TempDir()
	run(t, dir, "git", "clone", "-q", url, ".")
	return dir
}

// use takes installed programs through the main job, and returns the folder
// that holds the home.
func use(t *testing.T, prefix, commit string) string {
	dir, sp, audit := t.TempDir(), filepath.Join(prefix, "bin", "sp"), filepath.Join(prefix, "bin", "sp-audit")
	key, err := age.GenerateX25519Identity()
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, "key"), []byte(key.String()), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, program := range []string{sp, audit} {
		expect(t, run(t, dir, program, "--version"), fmt.Sprintf("%s %s (commit %s, format %d)\n", filepath.Base(program), tag, commit, chain.Version))
	}
	run(t, dir, sp, "init", "--home", "home", "--identity", "key")
	expect(t, run(t, dir, audit, "verify", "home"), "chain: valid\n")
	run(t, dir, sp, "audit", "export", "home", "--store", "store")
	expect(t, run(t, dir, audit, "verify", "home", "--store", "store"), "chain: valid\n")
	expect(t, run(t, dir, audit, "timeline", "--home", "home", "--identity", "key"), "created the vault")
	return dir
}

func TestInstall(t *testing.T) {
	url, commit := publish(t)
	platform := "PLATFORMS=" + runtime.GOOS + "/" + runtime.GOARCH
	source := clone(t, url)
	run(t, source, "make", "dist", platform)
	dist := filepath.Join(source, "dist")

	t.Run("from the archive", func(t *testing.T) {
		archive, prefix := fmt.Sprintf("spoor_1.2.3_%s_%s.tar.gz", runtime.GOOS, runtime.GOARCH), t.TempDir()
		expect(t, run(t, dist, "sha256sum", "-c", "SHA256SUMS"), archive+": OK")
		run(t, dist, "tar", "-xzf", archive, "--strip-components=1", "-C", prefix)
		use(t, prefix, commit)
		expectStatic(t, filepath.Join(prefix, "bin", "sp"))
		expect(t, run(t, prefix, "cat", "share/doc/spoor/THIRD-PARTY-LICENSES"), "==> filippo.io/age: LICENSE")
	})

	t.Run("from the Debian package", func(t *testing.T) {
		dpkg, deb, root := must.Get(rig.System("dpkg", "dpkg")), "spoor_1.2.3_"+runtime.GOARCH+".deb", t.TempDir()
		run(t, root, "mkdir", "-p", "var/lib/dpkg")
		inRoot := []string{dpkg, "--root", root, "--log", filepath.Join(root, "log"), "--force-not-root", "--force-bad-path"}
		run(t, dist, append(inRoot, "--install", deb)...)
		expect(t, run(t, dist, append(inRoot, "--status", "spoor")...), "install ok installed", "Version: 1.2.3\n")
		run(t, root, "md5sum", "-c", "var/lib/dpkg/info/spoor.md5sums")
		use(t, filepath.Join(root, "usr"), commit)
		expect(t, run(t, root, "gzip", "-dc", "usr/share/man/man1/sp-audit-verify.1.gz"), ".SH EXAMPLE", "Exit codes")
		run(t, root, "ls", "usr/share/zsh/vendor-completions/_sp", "usr/share/fish/vendor_completions.d/sp-audit.fish")
		expect(t, run(t, root, "bash", "-c", ". usr/share/bash-completion/completions/sp && complete -p sp"), "__start_sp")
	})

	t.Run("from a git URL, and the same release again", func(t *testing.T) {
		again, prefix := clone(t, url), filepath.Join(t.TempDir(), "my programs")
		run(t, again, "make", "install", "PREFIX="+prefix)
		run(t, again, "make", "dist", platform)
		run(t, again, "cmp", "dist/SHA256SUMS", filepath.Join(dist, "SHA256SUMS"))
		if err := os.RemoveAll(again); err != nil {
			t.Fatal(err)
		}
		use(t, prefix, commit)
		run(t, prefix, "ls", "share/man/man1/sp-init.1", "share/bash-completion/completions/sp-audit")
	})

	t.Run("as a library", func(t *testing.T) {
		module, prefix := t.TempDir(), t.TempDir()
		run(t, ".", "cp", "testdata/outside/main.go", filepath.Join(source, "go.sum"), module)
		run(t, module, "go", "mod", "init", "example.com/outside")
		run(t, module, "go", "mod", "edit", "-require", "github.com/spoor-audit/spoor@"+tag, "-replace", "github.com/spoor-audit/spoor="+source)
		run(t, module, "go", "build", "-mod=mod", "-trimpath", "-o", "outside")
		run(t, dist, "sh", "-c", `tar -xzf *.tar.gz --strip-components=1 -C "$0"`, prefix)
		dir := use(t, prefix, commit)
		expect(t, run(t, dir, filepath.Join(module, "outside"), "home", "second"), "valid: true\ncovered: true\n")
		expect(t, run(t, dir, filepath.Join(prefix, "bin", "sp-audit"), "verify", "home", "--store", "second"), "chain: valid\n")
		expectHiddenRollbackCaught(t, dir, filepath.Join(prefix, "bin", "sp"), filepath.Join(module, "outside"))
	})
}

// expectHiddenRollbackCaught puts an older home back, and garbles the one
// checkpoint that contradicts it.
func expectHiddenRollbackCaught(t *testing.T, dir, sp, outside string) {
	run(t, dir, "cp", "-R", "home", "older")
	must.OK(t, os.WriteFile(filepath.Join(dir, "token"), []byte("a-token-for-this-test"), 0o600))
	run(t, dir, sp, "credential", "add", "api", "--kind", "bearer", "--secret-file", "token", "--home", "home", "--identity", "key")
	expect(t, run(t, dir, outside, "home", "second"), "valid: true\n")
	newest := must.Get(filepath.Glob(filepath.Join(dir, "second", "*", "checkpoints", "*")))[0]
	must.OK(t, os.Remove(newest))
	must.OK(t, os.WriteFile(newest, []byte("garbled"), 0o600))

	out := testbin.Run(t, exec.Command(outside, filepath.Join(dir, "older"), filepath.Join(dir, "second")))
	if out.Code != 1 {
		t.Errorf("exit code %d\n%s", out.Code, out.Stderr)
	}
	expect(t, out.Stdout, "valid: false\n", "cause: bad-checkpoint\n")
}

func expectStatic(t *testing.T, program string) {
	if runtime.GOOS != "linux" {
		return // macOS has no static programs
	}
	file, err := elf.Open(program)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if file.Section(".interp") != nil {
		t.Errorf("%s needs a dynamic linker", program)
	}
}

func TestSystemdAcceptsTheBrokersUnit(t *testing.T) {
	analyze, dir := must.Get(rig.System("systemd", "systemd-analyze")), t.TempDir()
	for i, folder := range []string{"plain", `my apps 100%`, `it's "$5"`} {
		sp, unit := filepath.Join(dir, folder, "sp"), filepath.Join(dir, fmt.Sprintf("spoor%d.service", i))
		run(t, dir, "mkdir", folder)
		run(t, dir, "ln", "-s", testbin.Build(t, "cmd/sp"), sp)
		run(t, dir, sp, "setup", "systemd", "--write", "--file", unit, "--home", folder)
		if out := testbin.Expect(t, 0, analyze, "verify", unit); strings.Contains(out.Stderr, filepath.Base(unit)) {
			t.Errorf("systemd complains:\n%s", out.Stderr)
		}
	}
}
