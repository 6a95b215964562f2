package embed_test

import (
	"encoding/json"
	"fmt"
	"math"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"a2aregistry/internal/embed"
)

const apiKey = "sk-secret"

// openAI gives the text s the vector (len(s), 1), last text first.
func openAI(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Model string
		Input []string
	}
	if r.Header.Get("Authorization") != "Bearer "+apiKey {
		http.Error(w, "wrong key: "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		return
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || r.URL.RequestURI() != "/v1/embeddings" || request.Model == "" || len(request.Input) > 32 {
		http.Error(w, "bad request", http.StatusBadRequest)
		return
	}
	var data []string
	for i, text := range slices.Backward(request.Input) {
		if len(text) > 500 {
			http.Error(w, "too many tokens", http.StatusRequestEntityTooLarge)
			return
		}
		data = append(data, fmt.Sprintf(`{"index": %d, "embedding": [%d, 1]}`, i, len(text)))
	}
	fmt.Fprintf(w, `{"model": %q, "data": [%s]}`, request.Model, strings.Join(data, ","))
}

func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func open(t *testing.T, spec string) *embed.Model {
	t.Helper()
	model, err := embed.Open(t.Context(), spec, embed.Options{APIKey: apiKey})
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestARemoteModelGivesUnitVectorsInOrderAcrossBatches(t *testing.T) {
	model := open(t, serve(t, openAI)+"/v1?model=small")
	texts := make([]string, 70)
	for i := range texts {
		texts[i] = strings.Repeat("x", i)
	}
	got := vectors(t, model, embed.Document, texts...)
	if len(got) != len(texts) || len(got[0]) != 2 {
		t.Fatalf("got %d vectors of %d dimensions", len(got), len(got[0]))
	}
	for i, vector := range got {
		length := float64(max(i, 1)) // The empty text is sent as a space.
		if want := 1 / math.Hypot(length, 1); math.Abs(float64(vector[1])-want) > 1e-6 {
			t.Errorf("vector %d is %v", i, vector)
		}
	}
}

func TestATextTooLongForTheServerIsShortenedAndItsBatchSurvives(t *testing.T) {
	model := open(t, serve(t, openAI)+"/v1?model=small")
	var lengths []float64
	for _, vector := range vectors(t, model, embed.Document, strings.Repeat("x", 400), strings.Repeat("x", 1200), "x") {
		lengths = append(lengths, math.Round(float64(vector[0]/vector[1])))
	}
	if !slices.Equal(lengths, []float64{400, 300, 1}) {
		t.Errorf("the server embedded texts of %v bytes", lengths)
	}
}

func TestARemoteModelsIDFollowsTheModelNotTheSpellingOfItsURL(t *testing.T) {
	base := serve(t, openAI)
	id := open(t, base+"/v1?model=small").ID()
	if open(t, base+"/v1/embeddings/?model=small").ID() != id || open(t, base+"/v1?model=large").ID() == id {
		t.Error("the ID must change with the model, and only with it")
	}
}

func TestABadReplyIsAnErrorNotAVector(t *testing.T) {
	var reply atomic.Value
	model := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body := reply.Load(); body != nil {
			fmt.Fprint(w, body)
			return
		}
		openAI(w, r)
	})+"/v1?model=small")
	const first = `{"model": "small", "data": [{"index": 0, "embedding": [1, 1]}`
	for body, want := range map[string]string{
		`<html>`:     "not a list of embeddings",
		first + `]}`: "1 vectors for 2 texts",
		first + `, {"index": 0, "embedding": [1, 1]}]}`:                                       "repeated",
		first + `, {"index": 1, "embedding": [1]}]}`:                                          "1 dimensions, not 2",
		first + `, {"index": 1, "embedding": [0, 0]}]}`:                                       "length 0",
		strings.Replace(first, "small", "other", 1) + `, {"index": 1, "embedding": [1, 1]}]}`: "changed its model",
	} {
		reply.Store(body)
		_, err := model.Embed(t.Context(), embed.Query, []string{"a", "b"})
		wantError(t, err, want)
	}
}

func TestARefusalSaysWhatToCheckAndRevealsNoKey(t *testing.T) {
	base := serve(t, openAI)
	moved := serve(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, base+"/v1/embeddings", http.StatusTemporaryRedirect)
	})
	dropped := serve(t, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, c := range []struct{ spec, key, want string }{
		{base + "/v1?model=small", "another-secret", "check the API key"},
		{base + "/v1", apiKey, "?model=NAME"},
		{moved + "/v1?model=small", apiKey, "307"},
		{dropped + "/v1?key=secret", apiKey, "ask the embedding server"},
	} {
		_, err := embed.Open(t.Context(), c.spec, embed.Options{APIKey: c.key})
		if wantError(t, err, c.want); strings.Contains(fmt.Sprint(err), "secret") {
			t.Errorf("%v reveals the key", err)
		}
	}
}

func TestA500ShortensATextOnlyIfItBlamesTheLength(t *testing.T) {
	for words, shortened := range map[string]bool{"input (992 tokens) is too large to process": true, "out of memory": false} {
		model := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.ContentLength > 300 {
				http.Error(w, words, http.StatusInternalServerError)
				return
			}
			openAI(w, r)
		})+"/v1?model=small")
		if _, err := model.Embed(t.Context(), embed.Document, []string{"x", strings.Repeat("x", 400)}); (err == nil) != shortened {
			t.Errorf("%s: got %v", words, err)
		}
	}
}

func TestAServersRetryAfterHoldsBackSkillsAndSearches(t *testing.T) {
	var asked atomic.Int64
	model := open(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if wait, limited := map[int64]string{2: "1", 4: "600"}[asked.Add(1)]; limited {
			w.Header().Set("Retry-After", wait)
			w.WriteHeader(http.StatusTooManyRequests)
			return
		}
		openAI(w, r)
	})+"/v1?model=small")
	began := time.Now()
	if vectors(t, model, embed.Document, "a skill"); time.Since(began) < time.Second {
		t.Error("the skill was sent again during the pause")
	}
	for range 3 {
		if _, err := model.Embed(t.Context(), embed.Query, []string{"a search"}); err == nil || asked.Load() != 4 {
			t.Errorf("after %d requests, a search gave %v", asked.Load(), err)
		}
	}
}
