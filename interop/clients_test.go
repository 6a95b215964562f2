package interop

import (
	"net/url"
	"regexp"
	"sync"
	"time"

	"a2aregistry/internal/sse"
	"a2aregistry/internal/testkit"
)

// idleFor is long enough for a stream to get a heartbeat.
const idleFor = sse.DefaultHeartbeat + 2*time.Second

func routed(c caller) {
	const request = "Predict the tide in the harbour"
	task := c.call("SendMessage", object{"message": message(request)}).Get("task")
	c.want(task, "status.state", completed)
	c.want(c.call("GetTask", object{"id": task.Get("id").Str}), "artifacts.0.parts.0.text", request)
}

func refusals(c caller) {
	done := c.call("SendMessage", object{"message": message("echo", c.parts()...)}).Get("task")
	c.wantError("TaskNotFound", "SubscribeToTask", object{"id": newID()})
	c.wantError("UnsupportedOperation", "SubscribeToTask", object{"id": done.Get("id").Str})
	c.wantError("UnsupportedOperation", "SendStreamingMessage", answer(c, done))

	// The registry's own card needs no token, so the call itself is what is refused.
	proxy, err := url.Parse(c.target.URL)
	testkit.Must(c, err)
	c.target.URL, c.target.Token = "http://"+proxy.Host, "wrong"
	for _, method := range []string{"SendMessage", "SendStreamingMessage"} {
		_, err := c.from.collect(c.Context(), order{method, c.target, object{"message": message("echo")}})
		if err == nil || !regexp.MustCompile(`(?i)\b401\b|unauthenticated|token`).MatchString(err.Error()) {
			c.Errorf("%s with a wrong token gave the error %v", method, err)
		}
	}
}

func idleStream(c caller) {
	id, finish := c.startSlow()
	c.wantEcho(c.follow(id, sync.OnceFunc(func() { time.AfterFunc(idleFor, finish) })))
}
