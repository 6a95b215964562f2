//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"a2aregistry/bench/corpus"
	"a2aregistry/internal/testkit/process"
)

// failure ends a group of rows, as t.Fatal ends a test: nothing can be measured
// after a step has failed.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(holds bool, format string, args ...any) {
	if !holds {
		check(fmt.Errorf(format, args...))
	}
}

// lab is one run: its programs, its files, its processes and its results.
type lab struct {
	options
	sizes
	dir   string
	agent *server
	// shelf holds the data folders that several groups start from, by their skills.
	shelf  map[int]*stock
	report report

	mu       sync.Mutex
	cleanups []func()
	texts    *corpus.Writer
	// indexed holds the words that even the smallest catalog has.
	indexed map[string]bool
}

// open builds the programs and starts the agent.
func (l *lab) open() {
	l.dir = must(os.MkdirTemp("", "registry-bench-"))
	l.cleanup(func() { os.RemoveAll(l.dir) })
	// The cards take the streams from 0 up.
	l.shelf, l.texts = map[int]*stock{}, corpus.New(l.seed, 1<<63)
	l.indexed = corpus.Words(l.seed, l.fewSkills/skillsPerAgent, skillsPerAgent)
	log.Print("building")
	if l.binary == "" {
		l.binary = must(process.BuildRegistry(context.Background(), l.dir))
	}
	run(exec.Command("go", "build", "-tags", "sqlite_fts5", "-o", l.path("peer"), "a2aregistry/bench/peer"))
	l.agent = l.peer("agent")
}

func run(command *exec.Cmd) {
	if output, err := command.CombinedOutput(); err != nil {
		check(fmt.Errorf("%s: %w\n%s", command, err, output))
	}
}

func (l *lab) path(name string) string { return filepath.Join(l.dir, name) }

// folder makes a folder that lasts as long as the group.
func (l *lab) folder() string {
	dir := must(os.MkdirTemp(l.dir, ""))
	l.cleanup(func() { os.RemoveAll(dir) })
	return dir
}

// request returns a new request of 20 words. The rare one that could find nothing
// is left out, so that an empty answer always means a fault.
func (l *lab) request() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for {
		request := l.texts.Request()
		for word := range strings.FieldsSeq(request) {
			if l.indexed[word] {
				return request
			}
		}
	}
}

func (l *lab) cleanup(undo func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cleanups = append(l.cleanups, undo)
}

// unwind runs the cleanups after the first few, the latest first.
func (l *lab) unwind(keep int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	keep = min(keep, len(l.cleanups))
	for _, undo := range slices.Backward(l.cleanups[keep:]) {
		undo()
	}
	l.cleanups = l.cleanups[:keep]
}

// scoped runs work, and then ends the processes and removes the folders that it made.
func (l *lab) scoped(work func()) {
	l.mu.Lock()
	before := len(l.cleanups)
	l.mu.Unlock()
	defer l.unwind(before)
	work()
}

// attempt returns the failure that ended work, if one did.
func attempt(work func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = cause.error
		default:
			panic(cause)
		}
	}()
	work()
	return nil
}
