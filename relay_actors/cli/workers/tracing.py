"""`--otel`: spans for this process, sent where the standard variables say."""

import os

from ..common.exits import CommandError

_ENDPOINTS = ("OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")


def export_traces(service: str) -> None:
    """Call it once the app is imported: a provider that the app has set is used as it is."""
    try:
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import SERVICE_NAME, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        from relay_actors.integrations.otel import Tracing
    except ImportError as error:
        raise CommandError("--otel needs the otel extra: pip install 'relay-actors[otel]'") from error

    if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
        # The exporter would fall back on localhost:4318, a port that nobody gave it.
        if not any(map(os.environ.get, _ENDPOINTS)):
            raise CommandError(f"--otel has nowhere to send traces. Set {_ENDPOINTS[0]} to an OTLP/HTTP collector.")
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: service}))
        provider = TracerProvider(resource=resource)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        trace.set_tracer_provider(provider)
    Tracing().install()
