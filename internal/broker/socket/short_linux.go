package socket

import "fmt"

// withShortPath calls use with a short path to a name in an open folder.
func withShortPath(dir int, name string, use func(path string) error) error {
	return use(fmt.Sprintf("/proc/self/fd/%d/%s", dir, name))
}
