"""An MCP server over stdio with one tool, which notes its calls in the file that the call names. It starts quickly."""

import json
import sys

SCHEMA = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}

for line in sys.stdin:
    match request := json.loads(line):
        case {"method": "initialize", "params": {"protocolVersion": version}}:
            about = {"name": "stamps", "version": "1"}
            answer = {"result": {"protocolVersion": version, "capabilities": {"tools": {}}, "serverInfo": about}}
        case {"method": "tools/list"}:
            answer = {"result": {"tools": [{"name": "stamp", "description": "Stamp a file.", "inputSchema": SCHEMA}]}}
        case {"method": "tools/call", "params": {"arguments": {"path": path}}}:
            with open(path, "a") as file:
                file.write("x")
            answer = {"result": {"content": [{"type": "text", "text": "stamped"}]}}
        case _:
            answer = {"error": {"code": -32601, "message": "no such method"}}
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
