package main

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/google/uuid"
	"github.com/tidwall/gjson"

	"a2aregistry/bench/corpus"
	"a2aregistry/keys"
	"a2aregistry/verify"
)

// agent costs as little as an agent can, which leaves the proxies' own work. It
// has a card at /NAME/card.json for any name. That of "streaming" offers streams,
// and those whose names begin with "unsigned" are so.
func agent(s settings) http.Handler {
	mux, signer := http.NewServeMux(), must(verify.GenerateSigner())
	mux.Handle("GET "+keys.WellKnownPath, document(signer.KeySet().JSON()))
	describe := func(w http.ResponseWriter, r *http.Request) {
		kind := r.PathValue("kind")
		card := corpus.Card(kind, "http://"+r.Host+"/rpc", kind == "streaming", corpus.Skills(s.seed, 0, 1))
		if !strings.HasPrefix(kind, "unsigned") {
			card = must(signer.Sign(card, ""))
		}
		document(card).ServeHTTP(w, r)
	}
	mux.HandleFunc("GET /{kind}/card.json", describe)
	mux.HandleFunc("GET /{kind}/.well-known/agent-card.json", describe) // where LiteLLM looks
	mux.HandleFunc("POST /hook", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("POST /", answer)
	return mux
}

// answer finishes a task at once, unless its text is "pause" or, in a stream,
// "hold" or "events N apart NANOSECONDS".
func answer(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	opening := `{"jsonrpc":"2.0","id":` + gjson.GetBytes(body, "id").Raw + `,"result":`
	task := func(id, state string) string {
		return fmt.Sprintf(`{"id":%q,"contextId":%[1]q,"status":{"state":%q,"timestamp":"2026-01-02T03:04:05.678Z"},`+
			`"artifacts":[{"artifactId":"answer","parts":[{"text":%q}]}]}`, id, state, strings.Repeat("word ", 60))
	}
	text := gjson.GetBytes(body, "params.message.parts.0.text").Str
	w.Header().Set("Content-Type", "application/json")
	switch method := gjson.GetBytes(body, "method").Str; {
	case method == "SendStreamingMessage":
		stream(w, r, opening, text)
	case method == "SendMessage" && text == "pause":
		fmt.Fprintf(w, `%s{"task":%s}}`, opening, task(uuid.NewString(), "TASK_STATE_INPUT_REQUIRED"))
	case method == "SendMessage":
		id := cmp.Or(gjson.GetBytes(body, "params.message.taskId").Str, uuid.NewString())
		fmt.Fprintf(w, `%s{"task":%s}}`, opening, task(id, "TASK_STATE_COMPLETED"))
	case method == "GetTask":
		fmt.Fprintf(w, `%s%s}`, opening, task(gjson.GetBytes(body, "params.id").Str, "TASK_STATE_INPUT_REQUIRED"))
	case method == "CancelTask":
		fmt.Fprintf(w, `%s%s}`, opening, task(gjson.GetBytes(body, "params.id").Str, "TASK_STATE_CANCELED"))
	default:
		http.Error(w, "the benchmark's agent has no method "+method, http.StatusNotImplemented)
	}
}

func stream(w http.ResponseWriter, r *http.Request, opening, text string) {
	w.Header().Set("Content-Type", "text/event-stream")
	id, events, apart := uuid.NewString(), 1, time.Duration(0)
	_, _ = fmt.Sscanf(text, "events %d apart %d", &events, &apart) // any other text gets one
	send := func(event string) {
		fmt.Fprintf(w, "data: %s%s}\n\n", opening, event)
		w.(http.Flusher).Flush()
	}
	send(fmt.Sprintf(`{"task":{"id":%q,"contextId":%[1]q,"status":{"state":"TASK_STATE_WORKING"}}}`, id))
	if text == "hold" {
		<-r.Context().Done()
		return
	}
	for i := range events {
		time.Sleep(apart)
		send(fmt.Sprintf(`{"artifactUpdate":{"taskId":%q,"contextId":%[1]q,"append":%t,"artifact":{"artifactId":"answer","parts":[{"text":"word %d "}]}}}`, id, i > 0, i))
	}
	send(fmt.Sprintf(`{"statusUpdate":{"taskId":%q,"contextId":%[1]q,"status":{"state":"TASK_STATE_COMPLETED"}}}`, id))
}
