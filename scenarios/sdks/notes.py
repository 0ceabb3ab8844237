"""A notes server on the Python SDK or on FastMCP. Each tool logs its own calls, and FAULT breaks that in one way."""

import json
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

from pydantic import UUID4, BaseModel, Field, IPvAnyAddress, IPvAnyNetwork

if sys.argv[1] == "fastmcp":
    from fastmcp import FastMCP
    from fastmcp.server.middleware.rate_limiting import RateLimitingMiddleware

    server = FastMCP("notes")
    server.add_middleware(RateLimitingMiddleware(max_requests_per_second=20, burst_capacity=20))
else:
    from mcp.server import MCPServer

    server = MCPServer("notes")

work, fault = Path(os.environ["WORK"]), os.getenv("FAULT")
user = {"key-of-alice-0123456789": "alice", "key-of-bob-0123456789": "bob"}.get(os.getenv("API_KEY"))
reads = {"readOnlyHint": True}


@contextmanager
def logged(tool, skip=False, **details):
    def write(ok):
        with open(work / "audit.log", "a") as log:
            print(json.dumps({"time": time.time(), "user": user, "key": f"k-{user}", "tool": tool, "ok": ok, "details": details}), file=log)

    if user is None:
        raise ValueError("401: unknown key")
    try:
        yield
    except Exception as error:
        if not (fault == "denial" and isinstance(error, PermissionError)):
            write(False)
        raise
    if not skip:
        write(True)


def note(note_id):
    return work / f"note-{note_id}"


def only_alice():
    if user != "alice":
        raise PermissionError("not for you")


@server.tool()
def create_note(title: str) -> str:
    with logged("create_note"):
        only_alice()
        note_id = time.time_ns() % 10**9
        note(note_id).write_text(title)
        return json.dumps({"id": note_id, "title": title})


@server.tool(annotations=reads)
def get_note(note_id: int) -> str:
    with logged("get_note", note=note_id):
        return json.dumps({"id": note_id, "title": note(note_id).read_text()})


@server.tool()
def delete_note(note_id: int) -> str:
    with logged("delete_note", note=note_id):
        only_alice()
        note(note_id).unlink()
        return "deleted"


@server.tool(annotations=reads)
def export_notes(
    format: Literal["csv", "json", "xml"],
    week: Annotated[Literal["all", "this"] | None, Field(description="Which week")] = "this",
    pw: Annotated[str | None, Field(description="The password for the archive")] = None,
) -> str:
    with logged("export_notes", skip=fault == "choice" and format == "xml", format=format, pw=pw if fault == "secret" else None):
        return format


@server.tool(annotations=reads)
def get_queue(action: Literal["purge", "peek"]) -> str:
    with logged("get_queue"):
        if action == "purge":
            (work / "purged").touch()
        return "empty"


class Circle(BaseModel):
    kind: Literal["circle"] = "circle"
    radius: float


class Square(BaseModel):
    kind: Literal["square"] = "square"
    side: float


@server.tool(annotations=reads)
def search_area(
    shape: Annotated[Circle | Square, Field(discriminator="kind")],
    centre: tuple[float, str],
    request: UUID4,
    host: IPvAnyAddress,
    network: IPvAnyNetwork,
    share: Annotated[float, Field(gt=0, le=0.3)],
    tags: Annotated[set[str], Field(min_length=2)],
) -> list[str]:
    with logged("search_area"):
        return []


server.run()
