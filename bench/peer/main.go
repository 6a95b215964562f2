// Command peer is every process of the benchmark that is neither the registry nor
// the load: the agent, the publishers, and what the registry is compared with.
//
// It prints a line with its URL once it serves, and ends when its input does.
package main

import (
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"time"
)

// settings is the command line. Each role reads only what it needs.
type settings struct {
	seed           uint64
	agents, skills int
	agentURL, dir  string
}

func main() {
	var s settings
	role := flag.String("role", "", "what to be")
	flag.Uint64Var(&s.seed, "seed", 1, "the seed of the cards")
	flag.IntVar(&s.agents, "agents", 1, "how many cards there are")
	flag.IntVar(&s.skills, "skills", 1, "how many skills each has")
	flag.StringVar(&s.agentURL, "agent", "", "the agent's endpoint")
	flag.StringVar(&s.dir, "dir", "", "the folder for files")
	flag.Parse()

	handler, known := map[string]func(settings) http.Handler{
		"agent": agent, "publishers": publishers, "embeddings": embeddings,
		"plain-proxy": plainProxy, "stock-proxy": stockProxy, "sdk-proxy": sdkProxy,
		"fts5": fts5, "bleve": stockBleve, "fetch-and-verify": fetchAndVerify,
		"verify": ourVerifier, "a2acrypto": sdkVerifier,
	}[*role]
	if !known {
		log.Fatalf("no role is called %q; run the benchmark with: go run ./bench", *role)
	}
	server, listener := &http.Server{Handler: handler(s)}, must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { log.Fatal(server.Serve(listener)) }()
	fmt.Printf("http://%s\n", listener.Addr())
	must(io.Copy(io.Discard, os.Stdin))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// inProcess serves work that is to be measured without HTTP. One request brings
// a whole turn's inputs, and is answered with the time that each took.
func inProcess(work func(input string)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var inputs []string
		check(json.NewDecoder(r.Body).Decode(&inputs))
		times := make([]time.Duration, len(inputs))
		for i, input := range inputs {
			began := time.Now()
			work(input)
			times[i] = time.Since(began)
		}
		check(json.NewEncoder(w).Encode(times))
	})
}
