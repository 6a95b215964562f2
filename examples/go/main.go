// This program lets the registry pick an agent for a request, and prints the result.
package main

import (
	"context"
	"encoding/json"
	"log"
	"os"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
)

func main() {
	ctx := a2aclient.AttachServiceParams(context.Background(), a2aclient.ServiceParams{
		"Authorization": {"Bearer " + os.Getenv("REGISTRY_TOKEN")},
	})
	endpoint := a2a.NewAgentInterface(os.Getenv("REGISTRY_SERVER")+"/a2a", a2a.TransportProtocolJSONRPC)
	registry, err := a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{endpoint})
	check(err)

	request := a2a.NewMessage(a2a.MessageRoleUser, a2a.NewTextPart("Research signed agent cards"))
	result, err := registry.SendMessage(ctx, &a2a.SendMessageRequest{Message: request})
	check(err)
	check(json.NewEncoder(os.Stdout).Encode(result))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
