// Package imports_test keeps the verifier and the public packages small enough to trust.
package imports_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spoor-audit/spoor/internal/testbin"
)

const module = "github.com/spoor-audit/spoor/"

// dependencies lists all that a pattern links on one system. Ours lose the module's prefix.
func dependencies(t *testing.T, system, pattern string) []string {
	t.Helper()
	cmd := exec.Command("go", "list", "-buildvcs=false", "-deps", pattern)
	cmd.Dir, cmd.Env = testbin.Root(), append(os.Environ(), "GOOS="+system, "CGO_ENABLED=0")
	out := testbin.Run(t, cmd)
	if out.Code != 0 || !strings.Contains(out.Stdout, module) {
		t.Fatalf("go list %s:\n%s", pattern, out.Stderr)
	}
	return strings.Fields(strings.ReplaceAll(out.Stdout, module, "./"))
}

func within(pkg string, trees []string) bool {
	return slices.ContainsFunc(trees, func(tree string) bool { return pkg == tree || strings.HasPrefix(pkg, tree+"/") })
}

func TestVerifierLinksNoBrokerCode(t *testing.T) {
	forbidden := []string{
		"./internal/vault", "./internal/credential", "./internal/catalog", "./internal/provision",
		"./internal/broker", "./internal/control", "./internal/wire", "./internal/socket", "./internal/console",
		"./internal/httpexec", "./internal/sshexec", "golang.org/x/crypto/ssh",
		"./internal/shim", "github.com/modelcontextprotocol",
	}
	// A package that was renamed would otherwise drop out of the check unseen.
	full := dependencies(t, "linux", "./cmd/sp")
	for _, tree := range forbidden {
		if !slices.ContainsFunc(full, func(pkg string) bool { return within(pkg, []string{tree}) }) {
			t.Errorf("sp does not link %s; mend this list", tree)
		}
	}
	for _, system := range []string{"linux", "darwin", "windows"} {
		for _, pkg := range dependencies(t, system, "./cmd/sp-audit") {
			if within(pkg, forbidden) {
				t.Errorf("on %s, sp-audit links %s", system, pkg)
			}
		}
	}
}

// export may also use three helpers for files and text, which import nothing of ours.
func TestPublicPackagesImportOneWay(t *testing.T) {
	for pkg, allowed := range map[string][]string{
		"./chain":      nil,
		"./verify":     {"./chain"},
		"./checkpoint": {"./chain"},
		"./export":     {"./chain", "./verify", "./checkpoint", "./internal/atomicfile", "./internal/safetext", "./internal/textfile"},
	} {
		for _, dependency := range dependencies(t, "linux", pkg+"/...") {
			if strings.HasPrefix(dependency, "./") && !within(dependency, append(allowed, pkg)) {
				t.Errorf("%s/... links %s", pkg, dependency)
			}
		}
	}
}

func TestVerifyNeedsNoKeysAndNoNetwork(t *testing.T) {
	for _, pkg := range dependencies(t, "linux", "./verify") {
		if within(pkg, []string{"filippo.io/age", "net", "os/exec"}) {
			t.Errorf("verify links %s", pkg)
		}
	}
}
