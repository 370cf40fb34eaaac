package cli

import "errors"

// HasCode reports whether err came from [Exit] with this code.
func HasCode(err error, code int) bool {
	exit, ok := errors.AsType[*exitError](err)
	return ok && exit.code == code
}
