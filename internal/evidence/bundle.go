package evidence

import (
	"context"
	"fmt"

	"github.com/spoor-audit/spoor/checkpoint"
)

func (v *Verdict) checkBundle(_ context.Context, req Request, _ *checkpoint.Trust, _ *checkpoint.Policy) error {
	return fmt.Errorf("%s is a file, not a journal folder", req.Source.Path)
}
