//go:build linux

// Command bench measures the registry beside its peers, and prints the table of
// docs/performance.md. Everything runs on loopback.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
)

// options is the command line.
type options struct {
	only, binary          string
	quick                 bool
	seed                  uint64
	postgres              string
	litellm, contextForge string
}

// sizes says how much of everything a run has.
type sizes struct {
	rounds, sends, searches, probes int
	tasks, events, streams, part    int
	fewSkills, manySkills, domains  int
	idle                            time.Duration
}

func fullSizes() sizes {
	return sizes{
		rounds: 10, sends: 30_000, searches: 2000, probes: 100,
		tasks: 1_000_000, events: 10_000, streams: 10_000, part: 20_000_000,
		fewSkills: 1000, manySkills: 100_000, domains: 10_000,
		idle: 30 * time.Second, // two heartbeats
	}
}

func quickSizes() sizes {
	return sizes{
		rounds: 2, sends: 400, searches: 40, probes: 1,
		tasks: 5000, events: 200, streams: 100, part: 1_000_000,
		fewSkills: 300, manySkills: 1000, domains: 50,
		idle: 200 * time.Millisecond,
	}
}

// group is rows that share their servers.
type group struct {
	name string
	run  func(*lab)
}

func groups() []group {
	return []group{
		{"send", (*lab).compareSend},
		{"litellm", (*lab).compareLiteLLM},
		{"contextforge", (*lab).compareContextForge},
		{"doors", (*lab).compareDoors},
		{"stored", (*lab).compareStored},
		{"postgres", (*lab).comparePostgres},
		{"fsync", (*lab).compareSlowDisk},
		{"stream", (*lab).compareStream},
		{"idle", (*lab).holdStreams},
		{"part", (*lab).comparePart},
		{"search", (*lab).compareSearch},
		{"vectors", (*lab).measureVectors},
		{"resolve", (*lab).compareResolve},
		{"rules", (*lab).compareRules},
		{"restart", (*lab).compareRestart},
		{"verify", (*lab).compareVerify},
		{"crawl", (*lab).compareCrawl},
		{"sweep", (*lab).sweep},
	}
}

func groupNames() (names []string) {
	for _, g := range groups() {
		names = append(names, g.name)
	}
	return names
}

func main() {
	l := &lab{sizes: fullSizes()}
	flag.StringVar(&l.only, "only", strings.Join(groupNames(), ","), "the `GROUPS` of rows to run")
	flag.BoolVar(&l.quick, "quick", false, "use tiny sizes and no model, to see that every row runs; the figures mean nothing")
	flag.Uint64Var(&l.seed, "seed", 1, "the seed of all cards and requests")
	flag.StringVar(&l.binary, "registry", "", "measure this `BINARY`, and not a new build")
	flag.StringVar(&l.postgres, "postgres", os.Getenv("TEST_DATABASE_URL"), "the `URL` of a PostgreSQL server on this machine")
	flag.StringVar(&l.litellm, "litellm", "", "a virtual environment `FOLDER` that has LiteLLM")
	flag.StringVar(&l.contextForge, "contextforge", "", "a virtual environment `FOLDER` that has ContextForge")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if l.quick {
		l.sizes = quickSizes()
	}
	chosen := strings.Split(l.only, ",")
	for _, name := range append(flag.Args(), chosen...) {
		if !slices.Contains(groupNames(), name) || flag.NArg() > 0 {
			log.Fatalf("cannot run %q; choose with -only from %s", name, strings.Join(groupNames(), ","))
		}
	}

	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	go func() {
		<-interrupted
		l.unwind(0)
		os.Exit(1)
	}()
	ran := l.run(chosen)
	l.unwind(0)
	l.report.print(os.Stdout)
	if !ran {
		os.Exit(1)
	}
}

// run reports whether every group ran. A missed target is a result, not a failure.
func (l *lab) run(chosen []string) bool {
	if err := attempt(l.open); err != nil {
		log.Print(err)
		return false
	}
	ran, began := true, time.Now()
	for _, g := range groups() {
		if !slices.Contains(chosen, g.name) {
			continue
		}
		log.Print("running ", g.name)
		if err := attempt(func() { l.scoped(func() { g.run(l) }) }); err != nil {
			log.Print(err)
			l.report.note("The group %s failed; see the log.", g.name)
			ran = false
		}
	}
	l.report.note("%s; seed %d; %s in all.", machine(), l.seed, time.Since(began).Round(time.Second))
	return ran
}

func machine() string {
	description := fmt.Sprintf("%s, %d cores", runtime.Version(), runtime.NumCPU())
	if proc, err := procfs.NewDefaultFS(); err == nil {
		if cpus, _ := proc.CPUInfo(); len(cpus) > 0 { // the name is only a courtesy
			description += " of " + cpus[0].ModelName
		}
	}
	return description
}
