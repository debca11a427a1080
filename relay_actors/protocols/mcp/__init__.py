"""MCP servers: a private one for each process that an agent runs, and one on stdio for a desktop assistant.

Each run of a process has its own port on 127.0.0.1 and its own token, held only in the worker's memory. Any other
token gets HTTP 401. The port closes when the process ends or the agent leaves the worker, and calls in flight are
cancelled. Everything is done in the agent's name, and goes to its log.

A tool's name that is taken, or is over 52 characters, ends in a short digest.
"""

from importlib.util import find_spec

if find_spec("mcp") is None:
    raise ImportError("an MCP server needs the extra `mcp`: install relay-actors[mcp]")
