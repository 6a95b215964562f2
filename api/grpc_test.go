package api

import (
	"net/http"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func TestGRPCSharesThePortTheTokensAndTheDrain(t *testing.T) {
	service := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(service, health.NewServer())
	f := start(t, Config{}, Door{Paths: []string{"/grpc.health.v1.Health/:method"}, Methods: []string{http.MethodPost}, Handler: service})
	conn, err := grpc.NewClient("passthrough:///"+strings.TrimPrefix(f.url, "http://"), grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer conn.Close()
	client, question := grpc_health_v1.NewHealthClient(conn), &grpc_health_v1.HealthCheckRequest{}

	if _, err := client.Check(t.Context(), question); status.Code(err) != codes.Unauthenticated {
		t.Fatalf("without a token: %v", err)
	}
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+f.secret["alice"])
	_, err = client.Check(ctx, question)
	must(t, err)
	stream, err := client.Watch(ctx, question)
	must(t, err)
	_, err = stream.Recv()
	must(t, err)

	must(t, f.stop())
	if _, err := stream.Recv(); err == nil || strings.Contains(f.logs.String(), "cutting off") {
		t.Errorf("the stream gave %v, and the log says:\n%s", err, f.logs.String())
	}
}
