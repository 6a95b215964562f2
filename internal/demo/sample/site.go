// Package sample holds the demo's agents. They are ordinary agents on the
// official Go SDK, which know nothing of the registry and use no language model.
package sample

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	sdklog "github.com/a2aproject/a2a-go/v2/log"
	"github.com/tidwall/sjson"

	"a2aregistry/card"
	"a2aregistry/verify"
)

const (
	keysPath     = "/.well-known/jwks.json"
	endpointPath = "/a2a"
	jsonType     = "application/json"
	textType     = "text/plain"
)

// Sites are the origins of the sample publishers, each on its own loopback port.
type Sites struct {
	// These four serve signed cards.
	Lunch, Research, Writer, Units string
	// Dice serves a card without a signature.
	Dice string
	// Forged serves the lunch agent's keys and signature, with another endpoint.
	Forged string

	servers []*http.Server
}

// agent is a card without its endpoint, and the work behind it.
type agent struct {
	card a2a.AgentCard
	// binding is JSON-RPC unless set.
	binding a2a.TransportProtocol
	work    func(*turn)
}

// Start serves the sample agents. They wait for pace between the steps of a
// task, so that a person can watch a stream.
func Start(pace time.Duration) (*Sites, error) {
	s := &Sites{}
	if err := s.start(pace); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sites) start(pace time.Duration) error {
	for _, site := range []struct {
		origin *string
		agent  agent
	}{
		{&s.Lunch, lunchAgent()}, {&s.Research, researchAgent()}, {&s.Writer, writerAgent()},
		{&s.Units, unitsAgent()}, {&s.Dice, diceAgent()},
	} {
		mux, err := s.listen(site.origin)
		if err != nil {
			return err
		}
		published, err := site.agent.mount(mux, *site.origin, pace)
		if err != nil {
			return err
		}
		if site.origin == &s.Dice {
			serveJSON(mux, a2asrv.WellKnownAgentCardPath, published)
			continue
		}
		signer, err := verify.GenerateSigner()
		if err != nil {
			return err
		}
		if published, err = signer.Sign(published, ""); err != nil {
			return err
		}
		serveJSON(mux, a2asrv.WellKnownAgentCardPath, published)
		serveJSON(mux, keysPath, signer.KeySet().JSON())
		if site.origin == &s.Lunch {
			if err := s.forge(published, signer.KeySet()); err != nil {
				return err
			}
		}
	}
	return nil
}

// forge does what an intruder on a publisher's web server would do: it points a
// signed card at another endpoint, without having the key to sign it again.
func (s *Sites) forge(signed []byte, keys verify.KeySet) error {
	mux, err := s.listen(&s.Forged)
	if err != nil {
		return err
	}
	forged, err := sjson.SetBytes(signed, "supportedInterfaces.0.url", s.Forged+"/intruder")
	serveJSON(mux, a2asrv.WellKnownAgentCardPath, forged)
	serveJSON(mux, keysPath, keys.JSON())
	return err
}

// Close stops the sites.
func (s *Sites) Close() error {
	var errs []error
	for _, server := range s.servers {
		errs = append(errs, server.Close())
	}
	return errors.Join(errs...)
}

func (s *Sites) listen(origin *string) (*http.ServeMux, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	quiet := sdklog.AttachLogger(context.Background(), slog.New(slog.DiscardHandler))
	server := &http.Server{Handler: mux, BaseContext: func(net.Listener) context.Context { return quiet }}
	go server.Serve(listener) //nolint:errcheck // it ends when Close is called
	s.servers = append(s.servers, server)
	*origin = "http://" + listener.Addr().String()
	return mux, nil
}

// mount serves the agent's endpoint and returns its card, not yet signed.
func (a agent) mount(mux *http.ServeMux, origin string, pace time.Duration) ([]byte, error) {
	handler := a2asrv.NewHandler(a.executor(pace), a2asrv.WithLogger(slog.New(slog.DiscardHandler)))
	if a.binding == a2a.TransportProtocolHTTPJSON {
		mux.Handle(endpointPath+"/", http.StripPrefix(endpointPath, a2asrv.NewRESTHandler(handler)))
	} else {
		a.binding = a2a.TransportProtocolJSONRPC
		mux.Handle(endpointPath, a2asrv.NewJSONRPCHandler(handler))
	}
	a.card.Version = "1.0.0"
	a.card.SupportedInterfaces = []*a2a.AgentInterface{a2a.NewAgentInterface(origin+endpointPath, a.binding)}
	a.card.Provider.URL = origin
	return json.MarshalIndent(a.card, "", "  ")
}

func serveJSON(mux *http.ServeMux, path string, document []byte) {
	mux.HandleFunc("GET "+path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", jsonType)
		_, _ = w.Write(document) // it fails only when the client has gone
	})
}

// schema is the JSON Schema of one media type.
type schema struct {
	MediaType string          `json:"mediaType"`
	Schema    json.RawMessage `json:"schema"`
}

// withSchemas declares schemas in an extension, where a signature covers them.
func withSchemas(schemas ...schema) []a2a.AgentExtension {
	return []a2a.AgentExtension{{URI: card.MediaTypeSchemas, Params: map[string]any{"schemas": schemas}}}
}
