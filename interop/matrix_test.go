package interop

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"a2aregistry/api/rest"
	"a2aregistry/internal/testkit"
)

// stage is one registry, and one process per SDK, for all the cases.
type stage struct {
	registry *testkit.Registry
	// keys is the registry's key set.
	keys  string
	peers []*peer
}

// agent is a peer's agent, registered with a card that lists one binding.
type agent struct {
	rest.Agent
	label               string
	legacy, dropsArrays bool
}

func TestSDKs(t *testing.T) {
	needSDKs(t)
	s := &stage{peers: startPeers(t), registry: testkit.Start(t)}
	keys, err := download(t.Context(), s.registry.URL+testkit.KeysPath)
	testkit.Must(t, err)
	s.keys = string(keys)

	var idle sync.WaitGroup // this one only waits, so it runs beside the others
	idleTest := s.forEachClient(s.goAgent(t), idleStream)
	idle.Go(func() { t.Run("every client sits through a heartbeat", idleTest) })
	t.Run("every client reaches every agent", s.testMatrix)
	t.Run("agents that cannot stream are polled", s.testPolled)
	t.Run("every client has its request routed", s.forEachClient(s.routedAgent(t), routed))
	t.Run("every client understands a refusal", s.forEachClient(s.goAgent(t), refusals))
	t.Run("every SDK verifies the registry's cards", s.testRegistryCards)
	t.Run("the registry verifies every SDK's cards", s.testSDKCards)
	t.Run("every SDK verifies what sign makes", s.testSignCommand)
	idle.Wait()
	t.Run("tasks at every agent outlive a restart", s.testRestart)
}

func (s *stage) testMatrix(t *testing.T) {
	for _, to := range s.agents(t, false) {
		for _, from := range s.peers {
			for _, binding := range from.bindings() {
				t.Run(fmt.Sprintf("%s %s to %s", from.name, binding, to.label), func(t *testing.T) {
					t.Parallel()
					s.runScenarios(t, from, binding, to)
				})
			}
		}
	}
}

// Polling changes only the agent's side of the registry, so one client is enough.
func (s *stage) testPolled(t *testing.T) {
	for _, to := range s.agents(t, true) {
		t.Run(to.label, func(t *testing.T) {
			t.Parallel()
			s.runScenarios(t, s.peers[0], jsonRPC, to)
		})
	}
}

// After a restart the registry subscribes to each working task again, or reads it.
func (s *stage) testRestart(t *testing.T) {
	var afterwards []func()
	for _, to := range slices.Concat(s.agents(t, false), s.agents(t, true)) {
		c := s.newCaller(t, s.peers[0], jsonRPC, to)
		busy, finish := c.startSlow()
		paused := c.call("SendMessage", object{"message": message("ask")}).Get("task")
		afterwards = append(afterwards, func() {
			t.Run(to.label, func(t *testing.T) {
				t.Parallel()
				c.T = t
				c.wantEcho(c.follow(busy, finish))
				c.wantEcho(c.stream("SendStreamingMessage", answer(c, paused)))
			})
		})
	}
	s.registry.Restart(t)
	for _, check := range afterwards {
		check()
	}
}

// forEachClient runs a scenario in which the agent's SDK plays no part. The clients
// run at once whatever -parallel says, since one scenario is mostly waiting.
func (s *stage) forEachClient(to agent, scenario func(caller)) func(*testing.T) {
	return func(t *testing.T) {
		var clients sync.WaitGroup
		for _, from := range s.peers {
			for _, binding := range from.bindings() {
				clients.Go(func() {
					t.Run(from.name+" "+binding, func(t *testing.T) { scenario(s.newCaller(t, from, binding, to)) })
				})
			}
		}
		clients.Wait()
	}
}

// routedAgent is the registry itself, with an agent behind it that knows the tides.
func (s *stage) routedAgent(t *testing.T) agent {
	s.registry.Add(t, testkit.NewPublisher(t, "Tides", "Predicts the tide in a harbour").URL)
	return agent{Agent: rest.Agent{ProxyURL: s.registry.URL + "/a2a"}}
}

func (s *stage) goAgent(t *testing.T) agent {
	return agent{Agent: s.publish(t, s.peers[0], s.peers[0].card("Echo", jsonRPC))}
}

func (s *stage) agents(t *testing.T, polled bool) []agent {
	t.Helper()
	var agents []agent
	for _, p := range s.peers {
		for _, binding := range p.bindings() {
			label := p.name + " " + binding
			card := p.card(label, binding)
			card["capabilities"] = object{"streaming": !polled}
			agents = append(agents, agent{s.publish(t, p, card), label, p.legacy, p.dropsArrays(binding)})
		}
	}
	return agents
}

// card returns a plain card for a peer's agent, in the peer's version of A2A.
func (p *peer) card(name, binding string) object {
	address := map[string]string{jsonRPC: p.URL + "/jsonrpc", httpJSON: p.URL + "/rest", gRPC: "http://" + p.GRPC}[binding]
	card := object{
		"name": name, "description": "Echoes.", "version": "1.0.0", "capabilities": object{"streaming": true},
		"defaultInputModes": []string{"*/*"}, "defaultOutputModes": []string{"*/*"},
		"skills": []object{{"id": "echo", "name": "Echo", "description": "Echoes.", "tags": []string{"echo"}}},
	}
	if p.legacy {
		card["url"] = address
	} else {
		card["supportedInterfaces"] = []object{{"url": address, "protocolBinding": binding, "protocolVersion": "1.0"}}
	}
	return card
}

// publish has an SDK sign and serve a card, which the registry must then verify.
func (s *stage) publish(t *testing.T, p *peer, card object) rest.Agent {
	t.Helper()
	path := "/" + newID() + "/agent-card.json"
	_, err := p.collect(t.Context(), order{Method: "Publish", Params: object{"path": path, "card": card}})
	testkit.Must(t, err)
	added := s.registry.Add(t, p.URL+path)
	if added.Verdict != "verified" || added.State != "active" {
		served, _ := download(t.Context(), p.URL+path) // only to explain the failure
		t.Fatalf("a card signed by %s is %s and %s:\n%s", p.name, added.Verdict, added.State, strings.TrimSpace(string(served)))
	}
	return added
}
