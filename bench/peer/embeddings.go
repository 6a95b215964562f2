package main

import (
	"encoding/json"
	"hash/crc64"
	"math/rand/v2"
	"net/http"
)

// dimensions is that of the registry's default model.
const dimensions = 384

// embeddings is an OpenAI-compatible service that gives each text a random
// vector. It fills an index of 100,000 skills in seconds where a model takes minutes.
func embeddings(settings) http.Handler {
	type item struct {
		Index     int   `json:"index"`
		Embedding []int `json:"embedding"`
	}
	table := crc64.MakeTable(crc64.ISO)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Input []string }
		if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		items := make([]item, len(request.Input))
		for i, text := range request.Input {
			random := rand.New(rand.NewPCG(crc64.Checksum([]byte(text), table), 0))
			items[i] = item{Index: i, Embedding: make([]int, dimensions)}
			for j := range dimensions {
				items[i].Embedding[j] = random.IntN(19) - 9 // the registry scales them
			}
		}
		_ = json.NewEncoder(w).Encode(map[string]any{"data": items}) // it fails only when the registry has gone
	})
}
