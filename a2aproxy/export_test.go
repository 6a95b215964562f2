package a2aproxy

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"a2aregistry/wire"
)

// BusyAgent starts an agent whose slow tasks finish by themselves, after the
// chunks 1 to 5. It returns the agent's URL, and the ids of what it has received.
func BusyAgent(t testing.TB) (string, func() []string) {
	a := newFakeAgent(t)
	a.onSend(func(x *exchange) {
		if strings.Contains(x.send.Message.Text(), "slow") {
			id := a.accept(x.send.Message)
			go func() {
				for i := range 5 {
					time.Sleep(10 * time.Millisecond)
					a.chunk(id, strconv.Itoa(i+1))
				}
				a.set(id, wire.StateCompleted)
			}()
			task, seen := a.snapshot(id)
			x.result(&wire.Event{Task: task})
			if x.Method == "SendStreamingMessage" && !task.Status.State.Terminal() {
				a.relay(x, id, seen, x.result)
			}
			return
		}
		a.answer(x)
	})
	return a.URL, func() (ids []string) {
		for _, message := range a.messages() {
			ids = append(ids, message.Message.ID)
		}
		return ids
	}
}
