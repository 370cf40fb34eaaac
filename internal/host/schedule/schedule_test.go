package schedule

import (
	"encoding/xml"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var awkward = []string{"", "a b", "it's", `"q"`, `\`, `\\%`, "100%", "%h", "$HOME", "${X}", "`id`", "#", ";", "~", "*", "<&>", "größe", "s3://b/p?endpoint=http%3A%2F%2Fh&region=r"}

// asCron undoes what crontab(5) describes: a bare % ends the command, and \% is
// a percent sign. Debian's cron also turns two backslashes into one.
func asCron(line string, debian bool) string {
	command := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 6)[5]
	pairs := []string{`\%`, "%", `\\`, `\\`, "%", "\x00"}
	if debian {
		pairs[3] = `\`
	}
	command, _, _ = strings.Cut(strings.NewReplacer(pairs...).Replace(command), "\x00")
	return command
}

func checkCronLine(t interface{ Fatalf(string, ...any) }, words []string) {
	job := Job{
		Name: "job", Every: time.Minute, Env: []string{"V=" + strings.Join(words, "")},
		Command: append([]string{"/bin/sh", "-c", `printf '%s\n' "$V" "$@" >&2`, "sh"}, words...),
	}
	line, err := cron{}.Print(job)
	if err != nil {
		t.Fatalf("%v", err)
	}
	want := strings.Join(words, "") + "\n" + strings.Join(words, "\n") + "\n"
	for _, debian := range []bool{false, true} {
		if got, err := exec.Command("/bin/sh", "-c", asCron(line, debian)).CombinedOutput(); string(got) != want {
			t.Fatalf("%s gave %q, %v; want %q", line, got, err, want)
		}
	}
}

func TestCronLineSurvivesCronAndTheShell(t *testing.T) {
	checkCronLine(t, awkward)
	word := rapid.StringOf(rapid.SampledFrom([]rune(`a \%'"$#`)))
	for seed := range 20 {
		checkCronLine(t, rapid.SliceOfN(word, 5, 10).Example(seed))
	}
}

func TestCronTimes(t *testing.T) {
	for every, want := range map[string]string{
		"1m": "* * * * *", "5m": "*/5 * * * *", "1h": "0 * * * *", "6h": "0 */6 * * *", "24h": "0 12 * * *",
		"30s": "", "90s": "", "7m": "", "45m": "", "90m": "", "5h": "",
	} {
		d, _ := time.ParseDuration(every)
		if got, err := cronTimes(d); got != want || (err == nil) != (want != "") {
			t.Errorf("%s: got %q, %v", every, got, err)
		}
	}
}

func TestPlistHoldsEachWord(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	job := Job{Name: "job", Every: 5 * time.Minute, Command: append([]string{"/opt/a b/sp"}, awkward...), Env: []string{"V=a=<b>"}}
	text, err := launchd{}.Print(job)
	var plist struct {
		Command  []string `xml:"dict>array>string"`
		Values   []string `xml:"dict>dict>string"`
		Interval int      `xml:"dict>integer"`
	}
	if err == nil {
		err = xml.Unmarshal([]byte(text), &plist)
	}
	if err != nil || !slices.Equal(plist.Command, job.Command) || !slices.Equal(plist.Values, []string{"a=<b>"}) || plist.Interval != 300 {
		t.Errorf("got %+v, %v from\n%s", plist, err, text)
	}
}

func TestSystemdQuoting(t *testing.T) {
	for program, want := range map[string]string{
		"/opt/50% off/sp": `ExecStart="/opt/50%% off/sp" --full`,
		"/opt/o'neil/sp":  `ExecStart=/bin/sh -c "exec \"$$0\" \"$$@\"" "/opt/o'neil/sp" --full`,
	} {
		text, err := systemd{}.Print(Job{Name: "job", Every: time.Hour, Command: []string{program, "--full", `$a\"%h`, ";", ""}, Env: []string{"V=$a %h"}})
		for _, line := range []string{want + ` "$$a\\\"%%h" ";" ""`, `Environment="V=$a %%h"`, "OnUnitActiveSec=3600s"} {
			if !strings.Contains(text, "\n"+line+"\n") {
				t.Errorf("no line %s in\n%s%v", line, text, err)
			}
		}
	}
}

func TestJobsThatNoSchedulerTakes(t *testing.T) {
	program := []string{"/bin/sp"}
	for _, job := range []Job{
		{Name: "../job", Every: time.Hour, Command: program},
		{Name: "job", Command: program},
		{Name: "job", Every: 48 * time.Hour, Command: program},
		{Name: "job", Every: time.Hour, Command: []string{"sp"}},
		{Name: "job", Every: time.Hour, Command: []string{"/bin/sp", "a\n* * * * * evil"}},
		{Name: "job", Every: time.Hour, Command: program, Env: []string{"V=\xff"}},
	} {
		for _, s := range All() {
			if text, err := s.Print(job); err == nil {
				t.Errorf("%s printed\n%s", s, text)
			}
		}
	}
}

func TestTryHasABareEnvironment(t *testing.T) {
	t.Setenv("HOME", "/home/someone")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "hunter2")
	var output strings.Builder
	job := Job{Command: []string{"/bin/sh", "-c", `echo "$PWD $PATH $HOME $V ${AWS_SECRET_ACCESS_KEY-unset}"`}, Env: []string{"V=v"}}
	if err := job.Try(t.Context(), &output); err != nil || output.String() != fmt.Sprintf("/ %s /home/someone v unset\n", BarePath) {
		t.Errorf("got %q, %v", &output, err)
	}
}

func TestSearchPathKeepsWhatFits(t *testing.T) {
	t.Setenv("PATH", "/home/u/bin:/plugins:/"+strings.Repeat("long", 20)+":/opt/bin")
	if got, want := SearchPath(40, "/plugins"), "/plugins:/home/u/bin:/opt/bin:/usr/bin:/bin"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
