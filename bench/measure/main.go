//go:build bench && linux

// Command measure runs a command, and prints its wall time and CPU time in nanoseconds and its peak memory in bytes.
//
// The benchmark cannot do that itself: Linux starts a child's peak at its parent's, which holds the simulator.
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
	"time"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: measure COMMAND [ARGUMENT...]")
	}
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	cmd.Stdout, cmd.Stderr = os.Stderr, os.Stderr
	began := time.Now()
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	wall, state := time.Since(began), cmd.ProcessState
	fmt.Printf("%d %d %d\n", wall, state.UserTime()+state.SystemTime(), state.SysUsage().(*syscall.Rusage).Maxrss<<10)
}
