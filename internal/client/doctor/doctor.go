// Package doctor checks the health of a home. It needs no secret and changes nothing.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spoor-audit/spoor/checkpoint"
	"github.com/spoor-audit/spoor/internal/audit/stores"
	"github.com/spoor-audit/spoor/internal/audit/trust"
	"github.com/spoor-audit/spoor/internal/broker/socket"
	"github.com/spoor-audit/spoor/internal/broker/vault"
	"github.com/spoor-audit/spoor/internal/client/control"
	"github.com/spoor-audit/spoor/internal/client/provision"
	"github.com/spoor-audit/spoor/internal/host/file"
	"github.com/spoor-audit/spoor/internal/host/home"
	"github.com/spoor-audit/spoor/internal/host/program"
	"github.com/spoor-audit/spoor/internal/host/secret"
)

const (
	brokerTimeout = 10 * time.Second
	maxKeyFile    = 64 << 10
)

// A Status is how a check came out.
type Status string

// The statuses.
const (
	OK   Status = "ok"
	Warn Status = "warn" // worth knowing, and may be intended
	Fail Status = "fail"
)

// A Result is one line of the report. Its texts may quote files and stores.
type Result struct {
	Check  string `json:"check"`
	Status Status `json:"status"`
	Detail string `json:"detail"`
	Hint   string `json:"hint,omitempty"`
}

// Options say where checkpoints go, and how far they may fall behind.
type Options struct {
	Stores stores.Options
	MaxLag time.Duration
}

// Run makes every check that the home allows.
func Run(ctx context.Context, h home.Home, opts Options) []Result {
	results := []Result{checkHome(h)}
	if entries, err := os.ReadDir(string(h)); err != nil || provision.InitUnfinished(h) || provision.RecoverUnfinished(h) {
		return results
	} else if len(entries) == 0 {
		return []Result{{"home", Fail, fmt.Sprintf("%s is empty", h), "run 'sp init'"}}
	}
	results = append(results, checkModes(h)...)
	results = append(results, checkVault(h), checkKeys(h), checkBroker(ctx, h))
	return append(results, checkJournal(ctx, h, opts)...)
}

// failed uses the error's own hint if it has one.
func failed(check string, err error, hint string) Result {
	var hinted interface{ Hint() string }
	if errors.As(err, &hinted) {
		hint = hinted.Hint()
	}
	return Result{check, Fail, err.Error(), hint}
}

func checkHome(h home.Home) Result {
	switch err := socket.CheckHome(h); {
	case err != nil:
		return failed("home", err, "")
	case provision.InitUnfinished(h):
		return Result{"home", Fail, "'sp init' was interrupted", "run it again"}
	case provision.RecoverUnfinished(h):
		return Result{"home", Fail, "'sp recover' was interrupted", "run it again, and it finishes"}
	}
	return Result{"home", OK, fmt.Sprintf("%s is yours, and closed to other users", h), ""}
}

func checkVault(h home.Home) Result {
	if _, err := vault.ReadPin(h); err != nil {
		return failed("vault", err, "")
	}
	recipients, err := vault.ReadRecipients(h)
	if err != nil {
		return failed("vault", err, "")
	}
	return Result{"vault", OK, fmt.Sprintf("well formed; audit recipients: %d", len(recipients)), ""}
}

func checkKeys(h home.Home) Result {
	const fromKit = "copy the file from the kit"
	audit, err := secret.ReadAuditIdentity(h)
	if errors.Is(err, secret.ErrNoAuditIdentity) {
		return Result{"keys", Warn, err.Error(), "the journals can be read only with --identity; to change that, " + fromKit}
	} else if err == nil {
		_, err = secret.KindFor(audit)
	}
	if err != nil {
		return failed("keys", fmt.Errorf("%s: %w", h.AuditIdentity(), err), fromKit)
	}
	trust, err := trust.Read(h.Trust())
	if err != nil {
		return Result{"keys", Fail, err.Error(), fromKit}
	}
	const rotate = "'sp audit key rotate' makes a new one"
	text, err := file.ReadText(h.CheckpointKey(), maxKeyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return Result{"keys", Warn, "there is no checkpoint.key, so export needs --key", rotate}
	} else if err != nil {
		return failed("keys", err, "")
	}
	signer, err := checkpoint.ParseKey(text)
	if err != nil {
		return failed("keys", fmt.Errorf("%s: %w", h.CheckpointKey(), err), rotate)
	}
	if !trust.HasKey(signer.VerifierKey()) {
		return Result{"keys", Fail, "the trust file does not list checkpoint.key", "find out which of the two was replaced; " + rotate}
	}
	return Result{"keys", OK, "the audit identity is there, and the trust file lists the checkpoint key", ""}
}

func checkBroker(ctx context.Context, h home.Home) Result {
	ctx, cancel := context.WithTimeout(ctx, brokerTimeout)
	defer cancel()
	status, err := control.Client{Home: h}.Status(ctx)
	switch {
	case err != nil:
		return failed("broker", err, "restart 'sp serve'")
	case !status.Running:
		return Result{"broker", Warn, "not running", "run 'sp serve', or 'sp setup systemd' or 'sp setup launchd' for a service"}
	case status.Version != program.Version():
		return Result{"broker", Warn, fmt.Sprintf("runs version %s, and this is %s", status.Version, program.Version()), "restart it"}
	}
	state := "unlocked"
	if status.Locked {
		state = "locked"
	}
	return Result{"broker", OK, fmt.Sprintf("process %d, yours, owns the socket; the vault is %s", status.PID, state), ""}
}
