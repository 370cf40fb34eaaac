//go:build unix

// Stopwatch runs a program, and writes its exit code, its wall time in
// nanoseconds and its peak memory in bytes to a file.
//
//	stopwatch FILE PROGRAM [ARGUMENT]...
//
// It is a process of its own because Linux counts a parent's peak memory as its
// child's, and the benchmark holds whole journals in memory.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: stopwatch FILE PROGRAM [ARGUMENT]...")
	}
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	started := time.Now()
	err := cmd.Run()
	elapsed := time.Since(started)
	if cmd.ProcessState == nil {
		log.Fatal(err)
	}
	peak := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak <<= 10
	}
	if err := os.WriteFile(os.Args[1], fmt.Appendln(nil, cmd.ProcessState.ExitCode(), int64(elapsed), peak), 0o600); err != nil {
		log.Fatal(err)
	}
}
