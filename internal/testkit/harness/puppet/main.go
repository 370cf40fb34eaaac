// Puppet plays the processes that tests of the broker need. It is small, so
// that the broker hashes it quickly.
//
//	puppet agent PROGRAM ARG...  is the parent of PROGRAM; on SIGUSR1 it execs itself
//	puppet relay SOCKET          joins its input and output to SOCKET
//	puppet crowd SOCKET N TEXT   opens N connections, sends TEXT on each, and says "connected"
//
// A line of input that starts with "|" is not sent by the relay, but by a child
// that inherits the connection.
package main

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("puppet: ")
	if len(os.Args) < 3 {
		log.Fatal("a role and its argument are needed")
	}
	switch role, args := os.Args[1], os.Args[2:]; role {
	case "agent":
		agent(args)
	case "relay":
		relay(args[0])
	case "crowd":
		crowd(args[0], args[1], args[2])
	case "say":
		_, err := os.Stdout.WriteString(args[0])
		check(err)
	case "linger":
		<-notified(syscall.SIGTERM)
	default:
		log.Fatalf("unknown role %q", role)
	}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func notified(s os.Signal) <-chan os.Signal {
	c := make(chan os.Signal, 1)
	signal.Notify(c, s)
	return c
}

// agent outlives its child, so that a session's end has one cause.
func agent(argv []string) {
	replace := notified(syscall.SIGUSR1)
	child := exec.Command(argv[0], argv[1:]...)
	child.Stdin, child.Stdout, child.Stderr = os.Stdin, os.Stdout, os.Stderr
	check(child.Start())
	check(os.Stdin.Close())
	check(os.Stdout.Close())
	<-replace
	check(syscall.Exec(os.Args[0], []string{os.Args[0], "linger", "on"}, os.Environ()))
}

func relay(path string) {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: path, Net: "unix"})
	check(err)
	go func() {
		for input := bufio.NewReader(os.Stdin); ; {
			line, readErr := input.ReadBytes('\n')
			if text, ok := bytes.CutPrefix(line, []byte("|")); ok {
				handOver(conn, text)
			} else {
				_, _ = conn.Write(line) // the broker may have hung up, which the output shows
			}
			if readErr != nil {
				_ = conn.CloseWrite()
				return
			}
		}
	}()
	_, _ = io.Copy(os.Stdout, conn) // a reset is an end like any other
}

// crowd exits when the broker has closed every connection.
func crowd(path, count, text string) {
	n, err := strconv.Atoi(count)
	check(err)
	conns := make([]net.Conn, n)
	for i := range conns {
		// A full backlog refuses instead of waiting.
		for conns[i], err = net.Dial("unix", path); errors.Is(err, syscall.EAGAIN); conns[i], err = net.Dial("unix", path) {
			time.Sleep(time.Millisecond)
		}
		check(err)
		_, err = io.WriteString(conns[i], text)
		check(err)
	}
	log.Print("connected")
	for _, conn := range conns {
		_, _ = io.Copy(io.Discard, conn) // a reset is an end like any other
	}
}

func handOver(conn *net.UnixConn, text []byte) {
	file, err := conn.File()
	check(err)
	defer file.Close()
	child := exec.Command(os.Args[0], "say", string(text))
	child.Stdout, child.Stderr = file, os.Stderr
	check(child.Run())
}
