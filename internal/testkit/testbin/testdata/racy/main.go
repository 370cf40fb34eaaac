// Racy has a data race, and is then killed, as a broker often is in a test.
package main

import (
	"os"
	"time"
)

var shared int

func main() {
	done := make(chan struct{})
	go func() {
		shared++
		close(done)
	}()
	time.Sleep(10 * time.Millisecond)
	shared++
	<-done
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Kill()
	}
}
