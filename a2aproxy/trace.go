package a2aproxy

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"a2aregistry/store"
	"a2aregistry/wire"
)

// traced is forward inside a span that the agent's spans then hang from. With
// tracing off, the caller's own trace headers pass as they came.
func (p *Proxy) traced(ctx context.Context, task *store.Task, out *outgoing) (wire.Event, *agentStream, error) {
	parent := trace.SpanFromContext(ctx)
	if !parent.SpanContext().IsValid() {
		return p.forward(out)
	}
	ctx, span := parent.TracerProvider().Tracer("a2aproxy").Start(ctx, "SendMessage", trace.WithSpanKind(trace.SpanKindClient),
		trace.WithAttributes(attribute.String("a2a.agent.id", task.AgentID), attribute.String("a2a.task.id", task.ID)))
	defer span.End()
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(out.target.Header))
	first, rest, err := p.forward(out)
	if err != nil {
		span.SetStatus(codes.Error, "") // an agent's words may quote the message
	}
	return first, rest, err
}
