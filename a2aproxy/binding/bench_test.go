package binding_test

import (
	"context"
	"testing"

	"a2aregistry/wire"
)

// These time one hop, client and server together, so that bindings can be compared.

func BenchmarkSend(b *testing.B) {
	client, url := newClient(b), serve(b, scripted{send: echo})
	for size, part := range map[string]wire.Part{"small": wire.TextPart("hello"), "20MB": wire.FilePart("a.bin", "", make([]byte, 20<<20))} {
		for name, dialect := range dialects {
			b.Run(size+"/"+name, func(b *testing.B) {
				b.ReportAllocs()
				to, request := target(endpointAt(url, dialect)), hello()
				request.Message.Parts[0] = part
				for b.Loop() {
					if _, err := client.Send(b.Context(), to, request); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkStreamOf10000Events(b *testing.B) {
	events := make([]wire.Event, 10_000)
	for i := range events {
		events[i].Artifact = &wire.ArtifactUpdate{TaskID: "t", Append: true, Artifact: wire.Artifact{ID: "a", Parts: []wire.Part{wire.TextPart("word ")}}}
	}
	events[len(events)-1] = statusEvent("", wire.StateCompleted)
	client := newClient(b)
	url := serve(b, scripted{stream: func(_ context.Context, _ *wire.Call, yield func([]wire.Event, error) bool) { yield(events, nil) }})
	for name, dialect := range dialects {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := sendEither(b.Context(), true, client, target(endpointAt(url, dialect)), hello()); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
