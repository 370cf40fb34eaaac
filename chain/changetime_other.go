//go:build !linux && !darwin

package chain

import "io/fs"

func changeTime(fs.FileInfo) int64 { return 0 }
