package a2aproxy

import (
	"math/rand/v2"
	"time"

	"a2aregistry/wire"
)

// timing holds the waits that are not settings. Tests shorten them.
type timing struct {
	// The bounds of the wait between polls, for a task that works and for one
	// that is paused.
	firstPoll, lastPoll, firstPausedPoll, lastPausedPoll time.Duration
	// request bounds one GetTask or CancelTask.
	request time.Duration
	// forgotten is how long an agent must deny a task. One that has just begun
	// it, or has several replicas, may not find it at first.
	forgotten time.Duration
	// stalePause is how long an agent that took an answer may go on showing the
	// question before it is taken to be asking again.
	stalePause time.Duration
	// broken is how long a task may stand still after its stream ended without a last status.
	broken time.Duration
	// silence is how often a quiet stream is checked for a task that has moved on.
	silence time.Duration
	// abandoned ends a task that has not changed, so that none is kept for ever.
	abandoned time.Duration
	// queue lets a burst wait for a busy agent, without holding memory for long.
	queue time.Duration
	// drain stays well within the 10 seconds that container runtimes allow.
	drain time.Duration
	// expiry is how often old tasks are deleted.
	expiry time.Duration
}

func defaultTiming() timing {
	return timing{
		firstPoll: 2 * time.Millisecond, lastPoll: 15 * time.Second,
		firstPausedPoll: time.Second, lastPausedPoll: 10 * time.Minute,
		request: 30 * time.Second, forgotten: 2 * time.Second, stalePause: 5 * time.Second,
		broken: 30 * time.Second, silence: 5 * time.Minute, abandoned: 90 * 24 * time.Hour,
		queue: time.Second, drain: 5 * time.Second, expiry: time.Minute,
	}
}

// pollAfter returns the wait before the next poll of a task that has been quiet
// for so long. A change is seen at most a quarter of that late.
func (t *timing) pollAfter(state wire.State, quiet time.Duration) time.Duration {
	least, most := t.firstPoll, t.lastPoll
	if state.Paused() {
		least = t.firstPausedPoll
	}
	if state == wire.StateInputRequired { // auth-required can end with no message
		most = t.lastPausedPoll
	}
	wait := min(max(quiet/4, least), most)
	return wait - rand.N(wait/4+1) // tasks that were taken over together spread out
}

// adopted returns the time over which the first polls of tasks that were taken
// over are spread. Paused ones are many, and have seldom changed.
func (t *timing) adopted(state wire.State) time.Duration {
	if state.Paused() {
		return t.lastPoll
	}
	return t.firstPausedPoll
}
