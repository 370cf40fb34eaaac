package evidence

import (
	"os"

	"github.com/spoor-audit/spoor/internal/host/home"
)

// OfHome returns the source for what is known to be a home, whatever it holds.
func OfHome(h home.Home) Source {
	return Source{Path: h.Journal(), Journal: os.DirFS(h.Journal()), Home: h}
}
