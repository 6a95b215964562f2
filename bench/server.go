//go:build linux

package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"a2aregistry/internal/testkit/process"
)

// patience bounds any wait. It only keeps a broken run from hanging.
const patience = 10 * time.Minute

// server is a process that the benchmark started.
type server struct {
	*process.Process
	url, name, logFile string
}

// start runs a command until the group ends, or the benchmark dies.
func (l *lab) start(command *exec.Cmd) *server {
	output := must(os.CreateTemp(l.dir, "*.log"))
	defer output.Close()
	if command.Stderr = output; command.Stdout == nil {
		command.Stdout = output
	}
	p := &server{Process: must(process.Start(command)), name: filepath.Base(command.Path), logFile: output.Name()}
	l.cleanup(func() { _ = p.Stop(syscall.SIGKILL) }) // the error is that it was killed
	return p
}

// peer starts one role of ./peer, and waits until it serves.
func (l *lab) peer(role string, flags ...any) *server {
	command := exec.Command(l.path("peer"), "-role", role, "-seed", fmt.Sprint(l.seed), "-dir", l.folder())
	if l.agent != nil {
		command.Args = append(command.Args, "-agent", l.agent.url+"/rpc")
	}
	for _, flag := range flags {
		command.Args = append(command.Args, fmt.Sprint(flag))
	}
	must(command.StdinPipe())
	output := must(command.StdoutPipe())
	p := l.start(command)
	line, err := bufio.NewReader(output).ReadString('\n')
	check(p.explain(err))
	p.url = strings.TrimSpace(line)
	return p
}

// explain adds the end of the process's log to an error.
func (p *server) explain(err error) error {
	if err == nil {
		return nil
	}
	text, _ := os.ReadFile(p.logFile) // the error is worth having without it
	return fmt.Errorf("%w\n%s logged: %s", err, p.name, text[max(0, len(text)-2000):])
}

// await asks at an interval until a condition holds.
func (p *server) await(what string, interval time.Duration, holds func() bool) {
	for began := time.Now(); !holds(); time.Sleep(interval) {
		if p.Ended() || time.Since(began) > patience {
			check(p.explain(fmt.Errorf("it never happened that %s", what)))
		}
	}
}

// settle waits until the process has no work left in the background.
func (p *server) settle() { p.settleFor(200 * time.Millisecond) }

func (p *server) settleFor(window time.Duration) {
	p.await("it fell idle", 0, func() bool {
		before := p.cpu()
		time.Sleep(window)
		return p.cpu()-before < window/20
	})
}

// cpu is the user and system time of all the process's threads.
func (p *server) cpu() time.Duration {
	used, err := process.CPUTime(p.ID())
	check(p.explain(err))
	return used
}

// memory returns the resident bytes now, and the most since [server.resetPeak].
func (p *server) memory() (now, peak float64) {
	usage := must(p.Usage())
	return float64(usage.Memory), float64(usage.PeakMemory)
}

func (p *server) resetPeak() {
	check(os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", p.ID()), []byte("5"), 0))
}
