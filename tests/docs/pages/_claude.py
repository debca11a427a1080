"""Stands in for Claude Code: hands in a review if its prompt asks for a result, and otherwise answers."""

import json
import os
import sys
from urllib.request import Request, urlopen


def call_tool(name, arguments):
    headers = {
        "Authorization": f"Bearer {os.environ['RELAY_MCP_TOKEN']}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
    }

    def post(method, **members):
        body = json.dumps({"jsonrpc": "2.0", "method": method, **members}).encode()
        with urlopen(Request(os.environ["RELAY_MCP_URL"], body, headers)) as response:
            response.read()
            return response.headers

    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "stand-in", "version": "1"}}
    headers["Mcp-Session-Id"] = post("initialize", id=1, params=hello)["Mcp-Session-Id"]
    post("notifications/initialized")
    post("tools/call", id=2, params={"name": name, "arguments": arguments})


if __name__ == "__main__":
    print(json.dumps({"type": "system", "subtype": "init", "session_id": "one", "model": "stand-in"}), flush=True)
    if "submit_result" in sys.stdin.read():
        call_tool("submit_result", {"data": {"score": 90, "findings": ["A typo"]}})
    print(json.dumps({"type": "result", "subtype": "success", "is_error": False, "result": "It runs agents."}))
