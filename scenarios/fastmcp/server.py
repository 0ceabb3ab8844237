"""A notes server on FastMCP, with its OpenTelemetry spans and, if ISSUER is set, its token introspection."""
import os
import sys

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from fastmcp.server.auth import RemoteAuthProvider
from fastmcp.server.auth.providers.introspection import IntrospectionTokenVerifier
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

port, issuer, auth = int(sys.argv[1]), os.environ.get("ISSUER"), None
if os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
if issuer:
    verifier = IntrospectionTokenVerifier(
        introspection_url=issuer + "/token/introspection", client_id="server", client_secret="server-secret-0123456789"
    )
    auth = RemoteAuthProvider(token_verifier=verifier, authorization_servers=[issuer], base_url=f"http://127.0.0.1:{port}")

server, notes = FastMCP("notes", auth=auth), {"N-1": "Rotate the certificates", "N-2": "Close port 22"}


@server.tool(annotations={"readOnlyHint": True})
def list_notes() -> list[dict]:
    return [{"note_id": id} for id in notes]


@server.tool(annotations={"readOnlyHint": True})
def get_note(note_id: str) -> str:
    if note_id not in notes:
        raise ToolError("no such note")
    return notes[note_id]


if port:
    server.run("http", host="127.0.0.1", port=port, show_banner=False)
else:
    server.run("stdio", show_banner=False)
