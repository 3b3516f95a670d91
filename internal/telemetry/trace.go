package telemetry

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

const traceparent = "traceparent"

// Span starts a span under parent, a W3C traceparent that may be empty. Call end with the work's error.
func Span(ctx context.Context, name, parent string) (_ context.Context, end func(error)) {
	ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{traceparent: parent})
	ctx, span := otel.Tracer("fedmoor").Start(ctx, name, trace.WithSpanKind(trace.SpanKindConsumer))
	if id := span.SpanContext().TraceID(); id.IsValid() {
		ctx = With(ctx, "traceId", id.String())
	}
	return ctx, func(err error) {
		if err != nil {
			span.SetStatus(codes.Error, err.Error())
		}
		span.End()
	}
}

// Parent is the traceparent with which a queue message carries on ctx's trace. It is empty without one.
func Parent(ctx context.Context) string {
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[traceparent]
}
