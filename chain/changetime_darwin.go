package chain

import (
	"io/fs"
	"syscall"
)

// changeTime cannot be set back, as the modification time can.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctimespec.Nano() }
