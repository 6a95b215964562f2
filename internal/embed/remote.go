package embed

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"a2aregistry/internal/period"
)

const (
	// remoteBatch is few enough texts for a self-hosted server, and enough to
	// hide the round trip.
	remoteBatch = 32
	// shortTextBytes is a length that no model refuses.
	shortTextBytes = 100
	// queryTimeout is how long a search waits. documentTimeout leaves room for a
	// server that loads its model on demand.
	queryTimeout    = 5 * time.Second
	documentTimeout = 2 * time.Minute
	// maxReplyBytes holds a batch of 8,192 dimensions, indented.
	maxReplyBytes = 16 << 20
	// A server's Retry-After is honoured up to maxPause, and a batch sits out a few
	// before the refusal is reported.
	maxPause, maxPauses = time.Hour, 3
)

// remote is a model behind OpenAI's embeddings API. The operator chose the URL,
// so it may be a private address.
type remote struct {
	client     *http.Client
	endpoint   *url.URL
	model, key string
	// served is the model that answered first.
	served string
	// resumeAt is the end of the server's last Retry-After, in Unix nanoseconds.
	resumeAt atomic.Int64
}

type remoteReply struct {
	Model string
	Data  []struct {
		Index     int
		Embedding []float32
	}
}

func openRemote(ctx context.Context, endpoint *url.URL, key string) (*Model, error) {
	query := endpoint.Query()
	r := &remote{endpoint: endpoint, model: query.Get("model"), key: key, client: &http.Client{
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	query.Del("model")
	endpoint.RawQuery = query.Encode()
	endpoint.Path = strings.TrimSuffix(strings.TrimRight(endpoint.Path, "/"), "/embeddings") + "/embeddings"

	probe, err := r.post(ctx, Document, []string{"hello"})
	if err != nil {
		return nil, err
	}
	r.served = probe.Model
	dimensions := len(probe.Data[0].Embedding)
	identity := sha256.Sum256(fmt.Appendf(nil, "%s%s\n%s\n%s\n%d", endpoint.Host, endpoint.Path, r.model, r.served, dimensions))
	return &Model{id: fmt.Sprintf("remote-%x", identity[:12]), dimensions: dimensions, encode: r.encode}, nil
}

func (r *remote) encode(ctx context.Context, role Role, texts []string) ([][]float32, error) {
	return r.encodeIn(ctx, role, texts, remoteBatch)
}

// encodeIn sends the texts in batches of a size. Some servers refuse a text that
// is too long for their model instead of cutting it. Such a text is singled out
// and shortened, or one wordy card would keep its whole batch out of the index.
func (r *remote) encodeIn(ctx context.Context, role Role, texts []string, size int) ([][]float32, error) {
	var all [][]float32
	for batch := range slices.Chunk(texts, size) {
		vectors, err := r.vectors(ctx, role, batch)
		if status, ok := errors.AsType[refusal](err); ok && status.blamesInput() {
			if text := batch[0]; len(batch) > 1 {
				vectors, err = r.encodeIn(ctx, role, batch, len(batch)/2)
			} else if len(text) > shortTextBytes {
				vectors, err = r.encodeIn(ctx, role, []string{clip(text, len(text)/2)}, 1)
			}
		}
		if err != nil {
			return nil, err
		}
		all = append(all, vectors...)
	}
	return all, nil
}

func (r *remote) vectors(ctx context.Context, role Role, texts []string) ([][]float32, error) {
	reply, err := r.post(ctx, role, texts)
	if err != nil {
		return nil, err
	}
	if reply.Model != r.served {
		return nil, fmt.Errorf("the embedding server changed its model from %q to %q; restart the registry to use the new one", r.served, reply.Model)
	}
	vectors := make([][]float32, len(texts))
	for i, item := range reply.Data {
		vectors[i] = item.Embedding
	}
	return vectors, nil
}

// post returns a reply with one vector for each text, in order.
func (r *remote) post(ctx context.Context, role Role, texts []string) (*remoteReply, error) {
	reply, err := r.ask(ctx, role, texts)
	if cause, ok := errors.AsType[*url.Error](err); ok {
		err = cause.Err // Without the URL, which may hold a key.
	}
	if err == nil {
		err = reply.order(len(texts))
	}
	if err != nil {
		return nil, fmt.Errorf("ask the embedding server at %s: %w", r.endpoint.Host, err)
	}
	return reply, nil
}

// ask sends nothing during a pause that the server asked for. Skills wait for
// its end, and a search goes on without the model.
func (r *remote) ask(ctx context.Context, role Role, texts []string) (*remoteReply, error) {
	pause := func() time.Duration { return time.Until(time.Unix(0, r.resumeAt.Load())) }
	if role == Query {
		if wait := pause(); wait > 0 {
			return nil, fmt.Errorf("it asked for a pause, of which %v are left", wait.Round(time.Second))
		}
		return r.roundTrip(ctx, queryTimeout, texts)
	}
	for pauses := 0; ; pauses++ {
		if wait := pause(); wait > 0 && !period.Sleep(ctx, wait) {
			return nil, ctx.Err()
		}
		if reply, err := r.roundTrip(ctx, documentTimeout, texts); err == nil || pause() <= 0 || pauses == maxPauses {
			return reply, err
		}
	}
}

func (r *remote) roundTrip(ctx context.Context, timeout time.Duration, texts []string) (*remoteReply, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	input := make([]string, len(texts))
	for i, text := range texts {
		if input[i] = text; text == "" {
			input[i] = " " // The API refuses an empty text, and the batch with it.
		}
	}
	body, err := json.Marshal(struct {
		Model string   `json:"model,omitempty"`
		Input []string `json:"input"`
	}{r.model, input})
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, r.endpoint.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	if r.key != "" {
		request.Header.Set("Authorization", "Bearer "+r.key)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		if wait := period.RetryAfter(response.Header, time.Now()); wait > 0 {
			r.resumeAt.Store(time.Now().Add(min(wait, maxPause)).UnixNano())
		}
		return nil, refusalOf(response)
	}
	var reply remoteReply
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply); err != nil {
		return nil, fmt.Errorf("its reply is not a list of embeddings: %w", err)
	}
	return &reply, nil
}

// refusal is an HTTP status. It leaves out the server's own words, which can
// quote the key or the text.
type refusal int

// refusalOf sees through the 500 with which llama.cpp refuses a long text. Any
// other 500 is an outage, for which no text may be shortened.
func refusalOf(response *http.Response) refusal {
	const maxErrorBytes = 4 << 10
	if response.StatusCode == http.StatusInternalServerError {
		words, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // failing that, the status stands
		if bytes.Contains(words, []byte("too large to process")) {
			return http.StatusRequestEntityTooLarge
		}
	}
	return refusal(response.StatusCode)
}

func (r refusal) blamesInput() bool {
	return r == http.StatusBadRequest || r == http.StatusRequestEntityTooLarge || r == http.StatusUnprocessableEntity
}

func (r refusal) Error() string {
	status, advice := int(r), ""
	switch status {
	case http.StatusUnauthorized, http.StatusForbidden:
		advice = "; check the API key"
	case http.StatusBadRequest, http.StatusNotFound, http.StatusUnprocessableEntity:
		advice = "; check that the URL looks like https://host/v1?model=NAME"
	}
	return fmt.Sprintf("it answered %d %s%s", status, http.StatusText(status), advice)
}

func (r *remoteReply) order(count int) error {
	if len(r.Data) != count {
		return fmt.Errorf("it gave %d vectors for %d texts", len(r.Data), count)
	}
	ordered := slices.Clone(r.Data)
	seen := make([]bool, count)
	for _, item := range r.Data {
		if item.Index < 0 || item.Index >= count || seen[item.Index] || len(item.Embedding) == 0 {
			return fmt.Errorf("its vector with index %d is empty, repeated or out of range", item.Index)
		}
		ordered[item.Index], seen[item.Index] = item, true
	}
	r.Data = ordered
	return nil
}
