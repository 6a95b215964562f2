package server

import (
	"context"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
)

// flushTraces keeps a dead collector from holding up a shutdown.
const flushTraces = 3 * time.Second

// openTracing returns nil unless a collector is configured. Sampling and the
// collector's headers follow the standard OTEL_ variables.
func (s *Server) openTracing(ctx context.Context) (trace.TracerProvider, error) {
	if s.config.TraceURL == "" {
		return nil, nil
	}
	exporter, err := otlptracehttp.New(ctx, otlptracehttp.WithEndpointURL(s.config.TraceURL))
	if err != nil {
		return nil, fmt.Errorf("--trace-url: %w", err)
	}
	identity, err := resource.New(ctx,
		resource.WithAttributes(attribute.String("service.name", "a2a-registry"), attribute.String("service.version", s.config.Version)),
		resource.WithFromEnv())
	if err != nil {
		return nil, err
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(identity))
	s.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), flushTraces)
		defer cancel()
		if err := provider.Shutdown(ctx); err != nil {
			s.log.Warn("the last traces were not exported", "error", err)
		}
		return nil
	})
	return provider, nil
}
