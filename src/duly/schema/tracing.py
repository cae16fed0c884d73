"""OpenTelemetry spans. They do nothing until the host sets up an SDK, and never hold users' text or ids,
because traces are beyond the reach of erasure."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

_TRACER = trace.get_tracer("duly")  # A stand-in, which follows whatever provider the host sets later.
_PROPAGATOR = TraceContextTextMapPropagator()


@contextmanager
def span(operation: str, group: str | None) -> Iterator[trace.Span]:
    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        yield trace.INVALID_SPAN  # There is no SDK, and even an empty span would slow each recall.
        return
    name = group or "default"
    attributes = {"gen_ai.operation.name": operation, "gen_ai.provider.name": "duly", "gen_ai.data_source.id": name}
    options: dict[str, Any] = {"record_exception": False, "set_status_on_exception": False}
    with _TRACER.start_as_current_span(f"{operation} {name}", attributes=attributes, **options) as made:
        try:
            yield made
        except Exception as error:
            made.set_attribute("error.type", type(error).__name__)
            made.set_status(trace.StatusCode.ERROR)
            raise


def regroup(operation: str, group: str) -> None:
    """For the current span, when its group turns out to be a receipt's or a memory's."""
    current = trace.get_current_span()
    current.update_name(f"{operation} {group}")
    current.set_attribute("gen_ai.data_source.id", group)


def trace_id() -> str | None:
    current = trace.get_current_span().get_span_context()
    return trace.format_trace_id(current.trace_id) if current.is_valid else None


def traceparent() -> str | None:
    carrier: dict[str, str] = {}
    _PROPAGATOR.inject(carrier)
    return carrier.get("traceparent")


@contextmanager
def continuing(parent: str | None) -> Iterator[None]:
    """Join the trace that a `traceparent` names."""
    carrier = {"traceparent": parent} if parent else {}
    token = context.attach(_PROPAGATOR.extract(carrier, context.get_current()))
    try:
        yield
    finally:
        context.detach(token)
