package action

import (
	"context"
	"strings"
	"unicode"

	"github.com/spoor-audit/spoor/internal/broker/action/redact"
	"github.com/spoor-audit/spoor/internal/broker/action/sshexec"
)

func (s *Set) runSSH(ctx context.Context, plan *Plan) (answer, error) {
	entry := plan.call.Entry
	result, err := sshexec.Run(ctx, sshexec.Request{
		Address: entry.Host, User: entry.SSH.User, HostKeys: entry.SSH.HostKeys, PrivateNetwork: entry.PrivateNetwork,
		Credential: plan.credential, Command: plan.call.Command, MaxBytes: entry.MaxResult + redact.Margin,
	})
	if result == nil {
		return answer{}, err
	}
	body := map[string]any{}
	got := answer{body: body}
	for name, output := range map[string]string{"stdout": result.Stdout, "stderr": result.Stderr} {
		got.echoed = got.echoed || s.secrets.Contains(output)
		if err != nil {
			// An interrupted word may be the start of a secret.
			output = strings.TrimRightFunc(output, func(r rune) bool { return !unicode.IsSpace(r) })
		}
		text, cut := s.secrets.Cut(output, entry.MaxResult)
		cut = cut || err != nil
		body[name], body[name+"_truncated"] = text, cut
		got.truncated = got.truncated || cut
	}
	if err == nil {
		got.status, body["exit_status"] = &result.Status, result.Status
		if result.Status != 0 {
			got.reason = ReasonExitStatus
		}
	}
	return got, err
}
