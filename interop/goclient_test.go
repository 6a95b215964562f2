package interop

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"slices"
	"sync"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"github.com/a2aproject/a2a-go/v2/a2aclient/agentcard"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2acrypto"
	a2agrpc "github.com/a2aproject/a2a-go/v2/a2agrpc/v1"
	"github.com/tidwall/gjson"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
)

// goClient carries out orders with the Go SDK's client.
type goClient struct {
	clients sync.Map // by target
}

func (g *goClient) perform(ctx context.Context, o order) iter.Seq2[json.RawMessage, error] {
	if o.Method == "Resolve" {
		return only(o.To.resolve(ctx, o.Params["legacy"] == true))
	}
	c, err := g.connect(ctx, o.To)
	if err != nil {
		return only(nil, err)
	}
	ctx = a2aclient.AttachSessionID(ctx, "test")
	switch o.Method {
	case "SendMessage":
		return unary(ctx, o, func(ctx context.Context, request *a2a.SendMessageRequest) (a2a.StreamResponse, error) {
			result, err := c.SendMessage(ctx, request)
			return a2a.StreamResponse{Event: result}, err
		})
	case "SendStreamingMessage":
		return streaming(ctx, o, c.SendStreamingMessage)
	case "SubscribeToTask":
		return streaming(ctx, o, c.SubscribeToTask)
	case "GetTask":
		return unary(ctx, o, c.GetTask)
	case "ListTasks":
		return unary(ctx, o, c.ListTasks)
	case "CancelTask":
		return unary(ctx, o, c.CancelTask)
	case "CreateTaskPushNotificationConfig":
		return unary(ctx, o, c.CreateTaskPushConfig)
	case "GetTaskPushNotificationConfig":
		return unary(ctx, o, c.GetTaskPushConfig)
	case "ListTaskPushNotificationConfigs":
		return unary(ctx, o, func(ctx context.Context, request *a2a.ListTaskPushConfigRequest) (object, error) {
			configs, err := c.ListTaskPushConfigs(ctx, request)
			return object{"configs": configs}, err
		})
	case "DeleteTaskPushNotificationConfig":
		return unary(ctx, o, func(ctx context.Context, request *a2a.DeleteTaskPushConfigRequest) (object, error) {
			return object{}, c.DeleteTaskPushConfig(ctx, request)
		})
	case "GetExtendedAgentCard":
		return unary(ctx, o, c.GetExtendedAgentCard)
	}
	return only(nil, errors.ErrUnsupported)
}

func (g *goClient) connect(ctx context.Context, to target) (*a2aclient.Client, error) {
	if known, ok := g.clients.Load(to); ok {
		return known.(*a2aclient.Client), nil
	}
	card, err := to.resolve(ctx, false)
	if err != nil {
		return nil, err
	}
	credentials := a2aclient.NewInMemoryCredentialsStore()
	for scheme := range card.SecuritySchemes {
		credentials.Set("test", scheme, a2aclient.AuthCredential(to.Token))
	}
	transport := map[string]a2aclient.FactoryOption{
		jsonRPC:  a2aclient.WithJSONRPCTransport(nil),
		httpJSON: a2aclient.WithRESTTransport(nil),
		gRPC:     a2agrpc.WithGRPCTransport(grpc.WithTransportCredentials(insecure.NewCredentials())),
	}[to.Binding]
	client, err := a2aclient.NewFromCard(ctx, card, a2aclient.WithDefaultsDisabled(), transport,
		a2aclient.WithCallInterceptors(&a2aclient.AuthInterceptor{Service: credentials}))
	if err == nil {
		g.clients.Store(to, client)
	}
	return client, err
}

func (to target) resolve(ctx context.Context, legacy bool) (*a2a.AgentCard, error) {
	resolver := agentcard.NewResolver(http.DefaultClient)
	if legacy { // the default parser refuses 0.3's security schemes
		resolver.CardParser = a2av0.NewAgentCardParser()
	}
	resolver.Verifier = a2acrypto.NewVerifier(a2acrypto.VerifierConfig{KeyResolver: a2acrypto.KeyResolverFunc(to.findKey)})
	card, err := resolver.Resolve(ctx, to.URL, agentcard.WithRequestHeader("Authorization", "Bearer "+to.Token))
	if err == nil && len(card.Signatures) == 0 {
		return nil, errors.New("the card is unsigned, which the SDK lets pass")
	}
	return card, err
}

func (to target) findKey(_ context.Context, kid string) (crypto.PublicKey, error) {
	key := gjson.Get(to.Keys, fmt.Sprintf("keys.#(kid==%q)", kid))
	x, errX := base64.RawURLEncoding.DecodeString(key.Get("x").Str)
	y, errY := base64.RawURLEncoding.DecodeString(key.Get("y").Str)
	public, err := ecdsa.ParseUncompressedPublicKey(elliptic.P256(), slices.Concat([]byte{4}, x, y))
	return public, errors.Join(errX, errY, err)
}

func unary[Request, Result any](ctx context.Context, o order, call func(context.Context, *Request) (Result, error)) iter.Seq2[json.RawMessage, error] {
	var request Request
	if err := json.Unmarshal(encode(o.Params), &request); err != nil {
		return only(nil, err)
	}
	return only(call(ctx, &request))
}

func streaming[Request any](ctx context.Context, o order, call func(context.Context, *Request) iter.Seq2[a2a.Event, error]) iter.Seq2[json.RawMessage, error] {
	var request Request
	if err := json.Unmarshal(encode(o.Params), &request); err != nil {
		return only(nil, err)
	}
	return func(yield func(json.RawMessage, error) bool) {
		for event, err := range call(ctx, &request) {
			if !yield(report(a2a.StreamResponse{Event: event}, err)) {
				return
			}
		}
	}
}

func only(result any, err error) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) { yield(report(result, err)) }
}

func report(result any, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, &sdkError{Kind: a2a.ErrorReason(err), Text: err.Error()}
	}
	return json.Marshal(result)
}

func download(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}
