"""OpenTelemetry traces that follow a call, a spawn or a message across processes. It needs the `otel` extra."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import version

from relay_actors import Instrument, Work, current_work

try:
    from opentelemetry import context, propagate, trace
except ImportError as error:
    raise ImportError("tracing needs the otel extra: pip install 'relay-actors[otel]'") from error

__all__ = ["Tracing"]

_ID = {
    "action": "relay.invocation",
    "agent": "relay.generation",
    "step": "relay.step_id",
    "listener": "relay.event",
    "message": "relay.message",
}
_STAY = context.create_key("relay.stay")


# Two with the same provider are equal, so an app that installs one under `--otel` does not double every span.
@dataclass(frozen=True)
class Tracing(Instrument):
    """An instrument that makes spans with `tracer_provider`, or with the global one. It uses the global propagator.

    The spans:

    - `call ACTION`, `spawn KIND` and `send` mark the moment of sending, under the sender's current span. The gap before
      a child is the time in the queue.
    - `action ACTION` is one attempt at a call or at an actor's turn, under the `call`.
    - `agent KIND` is an agent's first stay on a worker, and `resume KIND` a later one. Both are under the `spawn`.
    - `step NAME` is one attempt, under the stay or the `send` of the message that the agent took last.
    - `listener GROUP` is one attempt, under the `call`, `spawn` or `send` that the event is about.

    Spans have `relay.name`; one of `relay.invocation`, `relay.generation`, `relay.step_id`, `relay.message` and
    `relay.event`; and where they apply `relay.agent`, `relay.kind`, `relay.attempt` and `relay.outcome`. A failure
    adds its message and traceback. Payloads are never recorded. Baggage travels with the trace.

    Under `--otel`, the standard `OTEL_*` variables apply, a global provider that the app sets is used, and the gateway
    continues the trace in a request's `traceparent`. A replay makes no span for what the log holds. The limits:

    - A span that you open in an agent's own function is made again on each replay. Open yours in steps and handlers.
    - From taking a traced message until it takes the next, an agent's steps and sends are in the sender's trace, in
      all of its branches.
    - A listener begins a new trace for an event that an actor recorded.
    - A span is sent when it ends, so a killed worker loses those that were open. Its finished steps then lack a
      parent.
    - An agent that lives for weeks makes a trace that long, which a backend may split or cut short.
    """

    tracer_provider: trace.TracerProvider | None = None

    def sending(self, work: Work) -> dict[str, str]:
        """Make the span that the work will descend from, and give its context."""
        # A recipient's name would make as many names of spans as there are agents.
        name = "send" if work.type == "message" else f"{'spawn' if work.type == 'agent' else 'call'} {work.name}"
        headers: dict[str, str] = {}
        parent = _current_in(current_work())
        span = self._tracer.start_span(name, parent, trace.SpanKind.PRODUCER, _attributes(work))
        propagate.inject(headers, trace.set_span_in_context(span, parent))
        span.end()
        return headers

    @contextmanager
    def running(self, work: Work) -> Iterator[None]:
        """Make the work's span, and keep it current."""
        if work.type == "step":
            parent, kind = _current_in(work), trace.SpanKind.INTERNAL
        else:
            parent, kind = propagate.extract(work.headers, context.Context()), trace.SpanKind.CONSUMER
        name = f"{'resume' if work.replaying else work.type} {work.name}"
        span = self._tracer.start_span(name, parent, kind, _attributes(work))
        if work.type == "agent":
            parent = context.set_value(_STAY, span, parent)
        token = context.attach(trace.set_span_in_context(span, parent))
        try:
            yield
        finally:
            context.detach(token)
            _record_ending(span, work)
            span.end()

    @cached_property
    def _tracer(self) -> trace.Tracer:
        return trace.get_tracer("relay_actors", version("relay-actors"), self.tracer_provider)


def _current_in(work: Work | None) -> context.Context:
    """What an agent does after it has taken a message is part of the sender's trace, unless another span is open."""
    if work and work.message_headers and trace.get_current_span() is context.get_value(_STAY):
        return propagate.extract(work.message_headers, context.get_current())
    return context.get_current()


def _attributes(work: Work) -> dict[str, str | int]:
    attributes: dict[str, str | int] = {"relay.name": work.name, _ID[work.type]: work.id}
    if work.agent and work.kind:
        attributes |= {"relay.agent": work.agent, "relay.kind": work.kind}
    if work.attempt > 1:
        attributes["relay.attempt"] = work.attempt
    return attributes


def _record_ending(span: trace.Span, work: Work) -> None:
    span.set_attribute("relay.outcome", str(work.outcome))
    if work.outcome in ("failed", "denied", "blocked"):
        error_type = work.error_type or work.code or work.outcome
        span.set_status(trace.StatusCode.ERROR, work.error)
        span.set_attribute("error.type", error_type)
        if work.traceback:
            details = {"type": error_type, "message": work.error or "", "stacktrace": work.traceback}
            span.add_event("exception", {f"exception.{name}": value for name, value in details.items()})
