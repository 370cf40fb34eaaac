package schedule

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

type cron struct{}

func (cron) String() string { return "cron" }

// mark ends a job's line. To the shell it is a comment.
func (cron) mark(name string) string { return " # spoor:" + name }

func (c cron) Print(j Job) (string, error) {
	if err := j.check(); err != nil {
		return "", err
	}
	times, err := cronTimes(j.Every)
	if err != nil {
		return "", err
	}
	words := []string{times}
	for _, variable := range j.Env {
		name, value, _ := strings.Cut(variable, "=")
		words = append(words, name+"="+cronWord(value))
	}
	for _, word := range j.Command {
		words = append(words, cronWord(word))
	}
	// cron mails whatever is printed, which should be errors only.
	return strings.Join(words, " ") + " >/dev/null" + c.mark(j.Name) + "\n", nil
}

// cronTimes refuses what cron would run unevenly: */45 means 0 and 45 past.
func cronTimes(every time.Duration) (string, error) {
	switch {
	case every == time.Minute:
		return "* * * * *", nil
	case every == time.Hour:
		return "0 * * * *", nil
	case every == MaxEvery:
		return "0 12 * * *", nil // when a laptop is likely to be awake
	case every%time.Minute == 0 && time.Hour%every == 0:
		return fmt.Sprintf("*/%d * * * *", every/time.Minute), nil
	case every%time.Hour == 0 && MaxEvery%every == 0:
		return fmt.Sprintf("0 */%d * * *", every/time.Hour), nil
	}
	return "", errors.New("cron cannot keep this interval; choose minutes that divide an hour, such as 5m, or hours that divide a day")
}

// cronWord quotes for cron and then for the shell. A bare % would end the
// command, and crons differ on two backslashes in a row, so neither is written.
func cronWord(word string) string {
	if isPlain(word) {
		return word
	}
	return "'" + strings.NewReplacer("'", `'\''`, "%", `'\%'`, `\`, `\''`).Replace(word) + "'"
}

// isPlain reports whether a word needs no quotes, for a shell or for systemd.
func isPlain(word string) bool {
	return word != "" && strings.Trim(word, alphanumerics+"_-./:=,+") == ""
}

func (c cron) Install(ctx context.Context, j Job) (string, error) {
	line, err := c.Print(j)
	if err != nil {
		return "", err
	}
	others, _, err := c.without(ctx, j.Name)
	if err != nil {
		return "", err
	}
	if _, err := run(ctx, others+line, "crontab", "-"); err != nil {
		return "", err
	}
	return "line: see crontab -l\nerrors: cron mails them to you, if this machine can send mail", nil
}

func (c cron) Remove(ctx context.Context, name string) (bool, error) {
	others, found, err := c.without(ctx, name)
	if errors.Is(err, exec.ErrNotFound) {
		return false, nil
	} else if err != nil || !found {
		return false, err
	}
	_, err = run(ctx, others, "crontab", "-")
	return err == nil, err
}

// without returns the user's crontab, less the named job.
func (c cron) without(ctx context.Context, name string) (others string, found bool, err error) {
	table, err := run(ctx, "", "crontab", "-l")
	// Taking any other failure for an empty table would erase the user's jobs.
	if err != nil && !strings.Contains(err.Error(), "no crontab for") && !isBusyBoxEmpty(err) {
		return "", false, err
	}
	var kept strings.Builder
	for line := range strings.Lines(table) {
		if line = strings.TrimSuffix(line, "\n"); strings.HasSuffix(strings.TrimSpace(line), c.mark(name)) {
			found = true
		} else {
			kept.WriteString(line + "\n")
		}
	}
	return kept.String(), found, nil
}

func isBusyBoxEmpty(err error) bool {
	return strings.Contains(err.Error(), "can't open") && strings.HasSuffix(err.Error(), "No such file or directory")
}
