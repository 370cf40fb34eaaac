package chain_test

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/spoor-audit/spoor/chain"
)

const victimVariable = "CHAIN_TEST_VICTIM"

func TestMain(m *testing.M) {
	if dir := os.Getenv(victimVariable); dir != "" {
		fmt.Println("0 started")
		w, err := chain.Open(chain.Dir(dir), chain.Options{SegmentBytes: 6000})
		if err == nil {
			err = work(w, rand.New(rand.NewPCG(uint64(os.Getpid()), 0)), 10_000, func(sequence uint64, text string) { fmt.Println(sequence, text) })
		}
		fmt.Fprintln(os.Stderr, "the victim ended by itself:", err)
		os.Exit(1)
	}
	os.Exit(m.Run())
}

// killWriter runs a writer in a process, and kills it a random moment after it
// has printed the given number of lines.
func killWriter(t *testing.T, dir string, lines int, delay time.Duration, acked acks) {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), victimVariable+"="+dir), os.Stderr
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	for scanner := bufio.NewScanner(stdout); scanner.Scan(); {
		var sequence uint64
		var text string
		if _, err := fmt.Sscan(scanner.Text(), &sequence, &text); err == nil && sequence > 0 {
			acked[sequence] = text
		}
		if lines--; lines == 0 {
			time.Sleep(delay)
			if err := cmd.Process.Kill(); err != nil {
				t.Error(err)
			}
		}
	}
	if err := cmd.Wait(); cmd.ProcessState.Exited() {
		t.Fatalf("the writer was not killed: %v", err)
	}
}

func TestKilledAtRandomMoments(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(5, 5))
	pairs, adopted := 0, 0
	// Ten journals keep each verification short.
	for range 10 {
		dir, acked := t.TempDir(), acks{}
		disk := chain.Dir(dir)
		create(t, disk)
		for range 20 {
			// With one line, the kill lands in Open or in recovery.
			killWriter(t, dir, 1+random.IntN(2)*random.IntN(12), time.Duration(random.IntN(3000))*time.Microsecond, acked)
			if random.IntN(2) == 0 {
				mustVerify(t, disk, acked) // the next victim recovers
			} else if err := mustResume(t, disk, acked).Close(); err != nil {
				t.Fatal(err)
			}
		}
		mustCarryOn(t, disk, acked)
		result := mustVerify(t, disk, acked)
		pairs, adopted = pairs+len(result.Pairs), adopted+len(result.Adopted)
	}
	if pairs < 20 || adopted < 10 {
		t.Errorf("only %d pairs and %d adopted ranges: the kills miss their mark", pairs, adopted)
	}
}

func TestVerifyBesideLiveWriter(t *testing.T) {
	t.Parallel()
	disk := chain.Dir(t.TempDir())
	create(t, disk)
	done := make(chan error)
	go func() {
		var err error
		for seed := uint64(0); seed < 8 && err == nil; seed++ {
			err = session(disk, seed, 25, acks{})
		}
		done <- err
	}()
	// Join the writer even if a verification fails, before its folder goes.
	var err error
	defer func() {
		if done != nil {
			<-done
		}
	}()
	for last := uint64(0); done != nil; {
		select {
		case err = <-done:
			done = nil
		default:
		}
		size := mustVerify(t, disk, nil).Head.Size
		if size < last {
			t.Fatalf("the head went from %d to %d", last, size)
		}
		last = size
	}
	if err != nil {
		t.Fatal(err)
	}
}
