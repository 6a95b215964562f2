//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"a2aregistry/internal/client"
)

// contender is one side of a comparison.
type contender struct {
	name string
	// cpu reads the clock of what does the work. The load's own is never counted.
	cpu func() time.Duration
	// turn does the operation n times, and returns how long each took.
	turn func(n int) ([]time.Duration, error)
	// prepare, if set, runs before each turn and is not measured.
	prepare func()
	// slowness divides the operations of a contender that would take too long.
	slowness int

	used, elapsed time.Duration
	times         []time.Duration
}

// calling is a contender that serves an operation to several callers at once.
func calling(name string, target *server, callers int, operation func() error) *contender {
	return &contender{name: name, cpu: target.cpu, turn: func(n int) ([]time.Duration, error) {
		times := make([]time.Duration, n)
		var taken atomic.Int64
		group, ctx := errgroup.WithContext(context.Background())
		for range callers {
			group.Go(func() error {
				for i := taken.Add(1) - 1; i < int64(n) && ctx.Err() == nil; i = taken.Add(1) - 1 {
					began := time.Now()
					if err := operation(); err != nil {
						return err
					}
					times[i] = time.Since(began)
				}
				return nil
			})
		}
		return times, target.explain(group.Wait())
	}}
}

// inProcess is a contender that works through a whole turn's inputs by itself.
func inProcess(name string, peer *server, input func() string) *contender {
	return &contender{name: name, cpu: peer.cpu, turn: func(n int) (times []time.Duration, err error) {
		inputs := make([]string, n)
		for i := range inputs {
			inputs[i] = input()
		}
		err = client.New(peer.url, "").Post(context.Background(), "/", inputs, &times)
		return times, peer.explain(err)
	}}
}

// race has each contender do an operation about n times. They take short turns, in
// an order that rotates, so that all meet the same noise. The first round only warms up.
func (l *lab) race(n int, contenders ...*contender) {
	rounds := min(l.rounds, n)
	for round := range rounds + 1 {
		for i := range contenders {
			c := contenders[(round+i)%len(contenders)]
			c.take(max(n/rounds/max(c.slowness, 1), 1))
			if round == 0 {
				c.used, c.elapsed, c.times = 0, 0, nil
			}
		}
	}
}

// take measures one turn.
func (c *contender) take(n int) {
	if c.prepare != nil {
		c.prepare()
	}
	before, began := c.cpu(), time.Now()
	times, err := c.turn(n)
	if err != nil {
		check(fmt.Errorf("%s: %w", c.name, err))
	}
	c.elapsed += time.Since(began)
	c.used += c.cpu() - before
	c.times = append(c.times, times...)
}

func (c *contender) cpuEach() time.Duration { return c.used / time.Duration(len(c.times)) }

func (c *contender) timeEach() time.Duration { return c.elapsed / time.Duration(len(c.times)) }

func (c *contender) percentile(p int) time.Duration {
	slices.Sort(c.times)
	return c.times[(len(c.times)*p+99)/100-1]
}
