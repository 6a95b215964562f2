//go:build linux

package main

import (
	"bufio"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

func (l *lab) compareStream() {
	r := l.newRegistry()
	plain, toPlain := l.plainProxy()
	pair := func(callers, events int, apart time.Duration) (ours, bare *contender) {
		body := func() string {
			return jsonRPC("SendStreamingMessage", sendParams(fmt.Sprintf("events %d apart %d", events, apart)))
		}
		return calling("registry", r.server, callers, r.proxyOf(r.streaming).posting(body, completed)),
			calling(plainName, plain, callers, toPlain.posting(body, completed))
	}
	// A language model writes at about this pace, so no proxy can copy its events in blocks.
	const pace = 10 * time.Millisecond
	ours, bare := pair(senders, max(l.events/200, 5), pace)
	l.race(senders*l.rounds, ours, bare)
	l.report.compareCPU(fmt.Sprintf("%d streams at once, of events %s apart", senders, duration(pace)), ours, bare, 3)

	ours, bare = pair(1, max(l.events/200, 5), pace)
	l.race(l.rounds/2, ours, bare)
	l.report.compareCPU("One such stream alone", ours, bare, noTarget)

	ours, bare = pair(senders, 1, 0)
	l.race(l.sends/2, ours, bare)
	l.report.compareCPU(fmt.Sprintf("%d streams at once, of three events", senders), ours, bare, 3)

	ours, bare = pair(1, l.events, 0)
	l.race(2*l.rounds, ours, bare)
	l.report.compareCPU("A stream of "+count(l.events)+" events, in one burst", ours, bare, 3)

	long, _ := pair(1, 10*l.events, 0)
	l.race(3, ours, long)
	// A fifth is the noise between runs; a cost that grew with the task would show as ten.
	l.report.judge(row{
		work: "One event of " + count(10*l.events), ours: duration(long.cpuEach() / time.Duration(10*l.events)),
		beside: "One of " + count(l.events), theirs: duration(ours.cpuEach() / time.Duration(l.events)),
	}, float64(long.cpuEach())/float64(10*ours.cpuEach()), 1.2)
}

func (l *lab) holdStreams() {
	r := l.newRegistry()
	// A stream over HTTP/1.1 costs the most memory, and two file descriptors. With
	// one in ten over HTTP/2, 10,000 of them fit under a limit of 20,000.
	http1, http2 := r.proxyOf(r.streaming), r.proxyOf(r.streaming)
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true)
	http2.client.Transport = &http.Transport{Protocols: &protocols}
	var opened, broken atomic.Int64
	calling("registry", r.server, senders, func() error {
		to := http1
		if opened.Add(1)%10 == 0 {
			to = http2
		}
		response, err := to.open(http.MethodPost, "", jsonRPC("SendStreamingMessage", sendParams("hold"))) //nolint:bodyclose // the reader below closes it
		if err != nil {
			return err
		}
		lines := bufio.NewScanner(response.Body)
		if !lines.Scan() || !strings.HasPrefix(lines.Text(), "id:") {
			return fmt.Errorf("a stream did not open: %s: %s", response.Status, lines.Text())
		}
		go func() {
			defer response.Body.Close()
			for lines.Scan() {
			}
			broken.Add(1)
		}()
		return nil
	}).take(l.streams)

	before := r.cpu()
	time.Sleep(l.idle)
	busy := float64(r.cpu()-before) / float64(l.idle)
	_, peak := r.memory()
	expect(broken.Load() == 0, "%d streams ended early", broken.Load())
	work := count(l.streams) + " open streams"
	l.report.limit(work+": peak memory", peak, 1e9, megabytes)
	l.report.limit(work+": CPU while idle", busy, 0.05, func(share float64) string { return rounded(100*share) + "% of a core" })
}

func (l *lab) comparePart() {
	r := l.newRegistry()
	plain, toPlain := l.plainProxy()
	var text strings.Builder
	for text.Len() < l.part {
		text.WriteString(l.request() + " ")
	}
	// Each turn is one call, whose body is made before the clock starts.
	var body string
	sender := func(name string, target *server, to *caller) *contender {
		c := calling(name, target, 1, to.posting(func() string { return body }, completed))
		c.prepare = func() { body = jsonRPC("SendMessage", sendParams(text.String())) }
		return c
	}
	ours, bare := sender("registry", r.server, r.proxyOf(r.plain)), sender(plainName, plain, toPlain)
	r.resetPeak()
	before, _ := r.memory()
	l.race(l.rounds, ours, bare)
	_, peak := r.memory()
	work := "A part of " + megabytes(float64(l.part))
	l.report.compareTime(work, ours, bare, 3)
	l.report.compareCPU(work, ours, bare, noTarget)
	l.report.judge(row{work: work + ": added memory", ours: megabytes(peak - before), beside: "The part", theirs: megabytes(float64(l.part))},
		(peak-before)/float64(l.part), 4)
}
