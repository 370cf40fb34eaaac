package checkpoint_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/spoor-audit/spoor/chain"
	"github.com/spoor-audit/spoor/internal/cmd/audit"
	"github.com/spoor-audit/spoor/internal/testkit/must"
	"github.com/spoor-audit/spoor/internal/testkit/testbin"
)

// fake puts a script in the machine's $PATH, which holds no real scheduler.
// It is a link, because a file that was just written may be too busy to run.
func (m *machine) fake(program, script string) {
	dispatcher, err := filepath.Abs("testdata/fake")
	must.OK(m.t, err)
	m.write("bin/"+program+".sh", script)
	if !m.exists("bin/" + program) {
		must.OK(m.t, os.Symlink(dispatcher, m.path("bin/"+program)))
	}
}

func (m *machine) fakeCrontab() {
	m.fake("crontab", `if [ "$1" = - ]; then /bin/cat >"$HOME/crontab"
elif [ -f "$HOME/crontab" ]; then /bin/cat "$HOME/crontab"
else echo "no crontab for someone" >&2; exit 1; fi`)
}

// runLine runs a cron line as cron would.
func (m *machine) runLine(code int, line string) output {
	m.t.Helper()
	command := strings.NewReplacer(`\%`, "%", "%", "\n", " >/dev/null", "").Replace(strings.SplitN(line, " ", 6)[5])
	cmd := exec.Command("/bin/sh", "-c", command)
	cmd.Dir, cmd.Env = "/", []string{"HOME=" + m.dir}
	return m.expect(code, cmd)
}

func TestPrintedJobWorksFromAnywhere(t *testing.T) {
	m := newMachine(t)
	const awkward = `50% of "o'neil's" $HOME`
	must.OK(m.t, os.Mkdir(m.path(awkward), 0o700))
	must.OK(m.t, os.Rename(string(m.Home), m.path(awkward+"/home")))
	must.OK(m.t, os.Symlink(testbin.Build(t, "cmd/sp"), m.path(awkward+"/sp")))
	m.command = []string{m.path(awkward + "/sp"), "audit"}
	m.env = append(m.env, "SPOOR_STORE="+awkward+"/store")

	printed := m.run(0, "schedule", awkward+"/home", "--every", "5m", "--print", "cron", "--mirror", "--metrics-file", awkward+"/spoor.prom").omits("warning")
	if !strings.HasPrefix(printed.Stdout, "*/5 * * * * '"+m.dir) || m.exists(awkward+"/store") {
		t.Fatalf("printing ran something, or did not keep the link to the program:\n%s", printed.Stdout)
	}
	m.runLine(0, printed.line()).says("mirrored")
	m.run(0, "verify", awkward+"/home", "--max-lag", "1ns")
	if metrics := m.read(awkward + "/spoor.prom"); !strings.Contains(metrics, `spoor_export_success{origin="example.com/laptop"} 1`) {
		t.Errorf("got\n%s", metrics)
	}
}

func TestEveryFlagOfExportIsPassedOn(t *testing.T) {
	m := newMachine(t)
	export, _, err := audit.New("audit").Find([]string{"export"})
	must.OK(m.t, err)
	args := []string{"schedule", "--every", "1h", "--print", "cron"}
	var want []string
	export.LocalFlags().VisitAll(func(flag *pflag.Flag) {
		given, passed := "value", " "+m.path("value")
		switch {
		case flag.Value.Type() == "bool":
			given, passed = "true", ""
		case flag.Value.Type() == "duration":
			given, passed = "45s", " 45s"
		case flag.Name == "store":
			given, passed = "s3://bucket/prefix", " s3://bucket/prefix"
		case flag.Name == "tsa":
			given, passed = "https://tsa.example", " https://tsa.example"
		case flag.Name == "aws-profile":
			passed = " value"
		}
		args, want = append(args, "--"+flag.Name+"="+given), append(want, " --"+flag.Name+passed+" ")
	})
	if m.run(0, args...).says(want...); len(want) < 10 {
		t.Errorf("only %q", want)
	}
}

func TestTheJobHoldsNoSecret(t *testing.T) {
	m := newMachine(t)
	m.write("credentials", "[spoor]\naws_access_key_id = id\naws_secret_access_key = hunter2\n")
	m.env = append(m.env, "AWS_ACCESS_KEY_ID=hunter2", "AWS_SECRET_ACCESS_KEY=hunter2", "AWS_SESSION_TOKEN=hunter2", "HTTPS_PROXY=me:hunter2@proxy.example",
		`GOOGLE_APPLICATION_CREDENTIALS={"key":"hunter2"}`, "AWS_PROFILE=spoor", "AWS_REGION=eu-west-1", "AWS_SHARED_CREDENTIALS_FILE=credentials")
	for _, scheduler := range []string{"systemd", "launchd", "cron"} {
		m.run(0, "schedule", "--every", "5m", "--print", scheduler, "--store", "s3://bucket/prefix").omits("hunter2").
			says("AWS_PROFILE", "eu-west-1", m.path("credentials"), "will not get $AWS_ACCESS_KEY_ID", "will not get $HTTPS_PROXY", "mirroring is off")
	}
	for _, flag := range []string{"--store=s3://me:hunter2@bucket", "--store=s3://bucket?endpoint=https://me:hunter2@s3.example", "--key=kms://me:hunter2@key"} {
		m.run(2, "schedule", "--every", "5m", "--print", "cron", "--store", "store", flag).omits("hunter2")
	}
}

func TestOneFullRunADay(t *testing.T) {
	m := newMachine(t)
	line := m.run(0, "schedule", "--every", "5m", "--print", "cron", "--store", "store", "--name", "job", "--json").line()
	stamp := m.Home.Path("job.last-full")
	// Midnight may pass in between, and then there is one more full run.
	m.runLine(0, line).says(`"full":true`)
	date := m.read(stamp)
	if second := m.runLine(0, line); m.read(stamp) == date {
		second.says(`"full":false`)
	}
	m.write(stamp, "2999-01-01\n")
	m.runLine(0, line).says(`"full":true`)

	oldest := filepath.Join(m.Home.Journal(), chain.SegmentID{Journal: chain.Actions, First: 1}.Path())
	content := []byte(m.read(oldest))
	content[chain.SegmentHeaderBytes+chain.HeaderBytes] ^= 1
	m.write(oldest, string(content))
	m.write(stamp, "2020-01-01\n")
	for range 2 { // a later run must not clear the alarm
		m.runLine(1, line).says("modified")
	}
}

func TestInstallIntoCron(t *testing.T) {
	m := newMachine(t)
	m.fakeCrontab()
	m.fake("systemctl", "echo Failed to connect to bus >&2; exit 1")
	install := []string{"schedule", "--store", "store", "--name", "job", "--every"}
	if runtime.GOOS == "darwin" {
		install = slices.Insert(install, 1, "--scheduler", "cron")
	}
	m.run(0, append(install, "5m")...).says("installed: job (cron), every 5m", "mirroring is off")
	m.run(0, "verify", "--store", "store") // the trial made a checkpoint

	const mine = "MAILTO=me\n\n1 2 * * * backup # spoor:job-2\n"
	m.write("crontab", m.read("crontab")+strings.TrimSuffix(mine, "\n"))
	m.run(0, append(install, "1h", "--mirror")...).omits("mirroring is off")
	line, ok := strings.CutPrefix(m.read("crontab"), mine)
	if !ok || !strings.HasPrefix(line, "0 * * * * /") || strings.Count(line, "\n") != 1 {
		t.Fatalf("crontab:\n%s", m.read("crontab"))
	}
	m.runLine(0, line)
	m.run(0, "schedule", "--remove", "--name", "job").says("removed: job (cron)")
	m.run(3, "schedule", "--remove", "--name", "job").says("no job named job")
	m.run(0, append(install, "1d", "--json")...).says(`{"name":"job","scheduler":"cron","installed":true,"every":"1d"}`)
	m.run(0, "schedule", "--remove", "--name", "job", "--json").says(`{"name":"job","scheduler":"cron","installed":false}`)

	m.fake("crontab", `if [ "$1" = - ]; then /bin/cat >"$HOME/crontab"; else echo "Permission denied" >&2; exit 1; fi`)
	m.run(3, append(install, "5m")...).says("Permission denied")
	if m.read("crontab") != mine {
		t.Errorf("the user's own jobs changed:\n%s", m.read("crontab"))
	}
}

func TestInstallIntoSystemd(t *testing.T) {
	m := newMachine(t)
	m.fake("systemctl", `echo "$*" >>"$HOME/calls"`)
	flags := []string{"schedule", "--every", "90s", "--store", "store", "--name", "job"}
	m.run(0, append(flags, "--scheduler", "systemd")...).says("loginctl enable-linger")
	const units = ".config/systemd/user/job"
	// Only a job that was tried knows that its stores have a history.
	before, after, tried := strings.Cut(m.read(units+".service"), " --existing")
	if !tried {
		t.Error("the installed job may start a history")
	}
	m.run(0, append(flags, "--print", "systemd")...).says(before+after, m.read(units+".timer"), "OnUnitActiveSec=90s")
	m.run(0, "schedule", "--remove", "--name", "job")
	const want = "--user daemon-reload\n--user enable job.timer\n--user restart job.timer\n--user disable --now job.timer\n--user daemon-reload\n"
	if m.read("calls") != want || m.exists(units+".service") || m.exists(units+".timer") {
		t.Errorf("calls:\n%s", m.read("calls"))
	}
}

func TestInstallIntoLaunchd(t *testing.T) {
	m := newMachine(t)
	m.fake("launchctl", `case $1 in
print) [ -f "$HOME/loaded" ];;
bootout) /bin/rm "$HOME/loaded";;
bootstrap) [ ! -f "$HOME/loaded" ] && /bin/cp "$3" "$HOME/loaded";;
esac`)
	for _, every := range []string{"5m", "1h"} {
		m.run(0, "schedule", "--every", every, "--store", "store", "--scheduler", "launchd")
	}
	if loaded := m.read("loaded"); !strings.Contains(loaded, "<integer>3600</integer>") {
		t.Errorf("loaded:\n%s", loaded)
	}
	m.run(0, "schedule", "--remove")
	if agents, _ := filepath.Glob(m.path("Library/LaunchAgents/*")); len(agents) > 0 || m.exists("loaded") {
		t.Errorf("left behind: %q", agents)
	}
}

func TestAJobThatFailsItsTrialIsNotInstalled(t *testing.T) {
	m := newMachine(t)
	m.fakeCrontab()
	install := []string{"schedule", "--every", "5m", "--scheduler", "cron", "--store"}
	// These keys are the shell's alone, so the job stops before it dials.
	m.env = append(m.env, "AWS_ACCESS_KEY_ID=id", "AWS_SECRET_ACCESS_KEY=hunter2")
	m.run(3, append(install, "s3://bucket?endpoint="+m.forbiddenServer())...).says("no AWS credentials", "not installed", "--aws-profile")

	backup := m.Copy()
	m.Grow(3)
	m.run(0, "export", "--store", "store")
	m.run(1, append(install, "store", string(backup.Home))...).says("rolled-back", "not installed")
	if m.exists("crontab") {
		t.Errorf("installed:\n%s", m.read("crontab"))
	}
}

// forbiddenServer returns the URL of a server that no request may reach.
func (m *machine) forbiddenServer() string {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { m.t.Error("the job had credentials") }))
	m.t.Cleanup(server.Close)
	return server.URL
}

func TestScheduleUsage(t *testing.T) {
	m := newMachine(t)
	for args, want := range map[string]string{
		"--store s --print cron":                         "--every is required",
		"--every 5m --print cron":                        "no store",
		"--store s --every 5 --print cron":               "length of time",
		"--store s --every 7m --print cron":              "divide an hour",
		"--store s --every 2d --print systemd":           "from 10s to 24h",
		"--store s --every 5m --print at":                "choose systemd, launchd or cron",
		"--store s --every 5m --print=":                  "--print is empty",
		"--store s --every 5m --print cron --policy=":    "--policy is empty",
		"--store s\nx --every 5m --print cron":           "control character",
		"--store s --every 5m --print cron --name ../up": "the name",
		"--remove --print cron":                          "none of the others",
	} {
		if out := m.run(2, append([]string{"schedule"}, strings.Split(args, " ")...)...).says(want); out.Stdout != "" {
			t.Errorf("%s printed\n%s", args, out.Stdout)
		}
	}
}
