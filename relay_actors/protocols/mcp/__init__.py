"""MCP servers: a private one for each process that an agent runs, and one on stdio for a desktop assistant."""

from importlib.util import find_spec

if find_spec("mcp") is None:
    raise ImportError("an MCP server needs the extra `mcp`: install relay-actors[mcp]")
