//go:build linux

// Package process runs real programs for tests and benchmarks, and measures
// them. Each is killed when the program that started it ends.
package process

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

// Process is a program that has been started.
type Process struct {
	command *exec.Cmd
	ended   chan struct{}
	err     error
}

// Start runs a command in the background.
func Start(command *exec.Cmd) (*Process, error) {
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.SysProcAttr.Pdeathsig = syscall.SIGKILL
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &Process{command: command, ended: make(chan struct{})}
	go func() {
		p.err = command.Wait()
		close(p.ended)
	}()
	return p, nil
}

// ID returns the process id.
func (p *Process) ID() int { return p.command.Process.Pid }

// Signal does nothing to a process that has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.command.Process.Signal(signal) }

// Stop sends a signal and waits for the end. It returns nil for exit status 0.
func (p *Process) Stop(signal syscall.Signal) error {
	p.Signal(signal)
	<-p.ended
	return p.err
}

// Ended reports whether the process has exited.
func (p *Process) Ended() bool {
	select {
	case <-p.ended:
		return true
	default:
		return false
	}
}

// Usage is what a process has used.
type Usage struct {
	CPUSeconds float64
	// Memory and PeakMemory are resident bytes, now and at most.
	Memory, PeakMemory int64
}

// Usage measures a running process.
func (p *Process) Usage() (Usage, error) {
	proc, err := procfs.NewProc(p.ID())
	if err != nil {
		return Usage{}, err
	}
	used, cpuErr := CPUTime(p.ID())
	status, err := proc.NewStatus()
	return Usage{CPUSeconds: used.Seconds(), Memory: int64(status.VmRSS), PeakMemory: int64(status.VmHWM)}, errors.Join(cpuErr, err)
}

// CPUTime is the user and system time of all the threads of any process.
func CPUTime(id int) (time.Duration, error) {
	// This is clock_getcpuclockid(3), which counts nanoseconds where /proc counts ticks.
	var used unix.Timespec
	err := unix.ClockGettime(int32(^id<<3|2), &used)
	return time.Duration(used.Nano()), err
}

// BuildRegistry compiles the registry into a folder, and returns its path.
func BuildRegistry(ctx context.Context, folder string) (string, error) {
	binary := filepath.Join(folder, "registry")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "a2aregistry/cmd/registry").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the registry: %w\n%s", err, output)
	}
	return binary, nil
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress() (string, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), listener.Close()
}
