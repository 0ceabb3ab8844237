"""Offers the app's API as MCP tools."""

import json
import os

import httpx2
from fastmcp import FastMCP

headers = {"Authorization": f"Token {os.getenv('API_KEY', '')}".rstrip()}
with open(os.environ["OPENAPI"]) as description:
    server = FastMCP.from_openapi(json.load(description), httpx2.AsyncClient(base_url=os.environ["API_URL"], headers=headers), name="desk")
server.run()
