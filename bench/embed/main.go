//go:build unix

// Command embed is the registry's side of compare.py. It reads a JSON list of
// texts per line and answers with their vectors and the CPU time they took.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log"
	"os"
	"syscall"
	"time"

	"a2aregistry/internal/embed"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: embed MODEL")
	}
	if err := serve(context.Background(), os.Args[1]); !errors.Is(err, io.EOF) {
		log.Fatal(err)
	}
}

func serve(ctx context.Context, spec string) error {
	model, err := embed.Open(ctx, spec, embed.Options{})
	if err != nil {
		return err
	}
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for {
		var request struct {
			Role  embed.Role
			Texts []string
		}
		if err := in.Decode(&request); err != nil {
			return err
		}
		start := cpuTime()
		vectors, err := model.Embed(ctx, request.Role, request.Texts)
		if err != nil {
			return err
		}
		if err := out.Encode(map[string]any{"seconds": (cpuTime() - start).Seconds(), "vectors": vectors}); err != nil {
			return err
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		log.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
