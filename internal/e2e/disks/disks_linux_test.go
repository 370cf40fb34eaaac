package disks_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/spoor-audit/spoor/internal/testkit/harness"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/plaindisk"
)

// mount makes the folder "disk" in the world.
func mount(t *testing.T, w *harness.World, disk plaindisk.Disk) plaindisk.Disk {
	disk.Dir = filepath.Join(w.Dir, "disk")
	must.OK(t, os.Mkdir(disk.Dir, 0o755))
	w.Own(disk.Dir)
	return disk
}

func TestOutputsWorkOnSticksAndShares(t *testing.T) {
	for name, disk := range map[string]plaindisk.Disk{
		"exFAT":        {Chmod: syscall.EPERM, Link: syscall.EPERM},
		"SMB":          {SyncDir: syscall.EINVAL},
		"a bare share": {SyncDir: syscall.ENOTSUP, Chmod: syscall.ENOTSUP, Link: syscall.ENOTSUP},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := harness.Bare(t)
			w.Init()
			disk := mount(t, w, disk)
			w.WriteFile("kit-pass", "the auditor's passphrase\n")
			for _, step := range []struct {
				command, output string
				secret          bool
			}{
				{"kit -o disk/kit --kit-passphrase-file kit-pass --identity identity.txt", "kit/audit-identity.age", true},
				{"audit export --store disk/store --mirror --metrics-file disk/export.prom", "export.prom", false},
				{"audit export-job --store disk/store --full-stamp disk/stamp", "stamp", false},
				{"audit restore --store disk/store --trust disk/kit/trust.json --to disk/restored", "restored/trust.json", false},
				{"audit verify disk/restored --store disk/store --metrics-file disk/verify.prom", "verify.prom", false},
				{"audit prove 1 --store disk/store -o disk/proof", "proof", false},
				{"audit acknowledge junk --trust disk/kit/trust.json", "kit/trust.json", false},
				{"audit timeline -o disk/timeline.html --identity identity.txt", "timeline.html", true},
				{"setup cursor --write --file disk/mcp.json", "mcp.json", false},
			} {
				out := disk.Run(t, w.Command(w.SP, strings.Fields(step.command)...))
				if written, _ := os.ReadFile(filepath.Join(disk.Dir, step.output)); out.Code != 0 || len(written) == 0 {
					t.Fatalf("sp %s exited %d, and wrote %d bytes\n%s", step.command, out.Code, len(written), out.Stderr)
				}
				if want := step.secret && disk.Chmod != 0; strings.Contains(out.Stderr, "other users") != want {
					t.Errorf("sp %s: want a warning: %t\n%s", step.command, want, out.Stderr)
				}
			}
		})
	}
}

func TestAFailingDiskIsNotExcused(t *testing.T) {
	t.Parallel()
	w := harness.Bare(t)
	w.Init()
	disk := mount(t, w, plaindisk.Disk{SyncDir: syscall.EIO})
	out := disk.Run(t, w.Command(w.SP, "audit", "export", "--store", "disk/store"))
	if out.Code != 3 || !strings.Contains(out.Stderr, "input/output error") {
		t.Errorf("export exited %d\n%s", out.Code, out.Stderr)
	}
}

func TestAHomeNeedsARealDisk(t *testing.T) {
	for want, disk := range map[string]plaindisk.Disk{
		"sync":  {SyncDir: syscall.EINVAL},
		"chmod": {Chmod: syscall.EPERM},
	} {
		w := harness.Bare(t)
		disk = mount(t, w, disk)
		w.Home = filepath.Join(disk.Dir, "home")
		expectRefusal := func(args ...string) {
			t.Helper()
			out := disk.Run(t, w.Command(w.SP, slices.Concat(args, w.Secret)...))
			if out.Code != 1 || !strings.Contains(out.Stderr, want+" "+disk.Dir) {
				t.Errorf("sp %s without %s exited %d\n%s", args[0], want, out.Code, out.Stderr)
			}
		}
		expectRefusal("init")
		w.Init()
		expectRefusal("credential", "add", "api", "--kind", "bearer", "--secret-file", w.WriteFile("token", "a-long-enough-token"))
	}
}
