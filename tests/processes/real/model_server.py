"""A scripted model on loopback, speaking the Anthropic Messages and OpenAI Responses streams.

The last `PLAY name` in a conversation picks a script, and each reply since then moves it on by one move.
A move is text to say, `(tool, arguments)` to call, an HTTP status to fail with, or a function from the request to one.
"""

import json
import re
import threading
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def _move(scripts, request):
    script, played = [], 0
    for item in request.get("messages") or request.get("input", []):
        if item.get("role") == "assistant" or item.get("type") == "function_call":
            played += 1
        elif item.get("type") != "function_call_output" and (names := re.findall(r"PLAY (\w+)", json.dumps(item))):
            script, played = scripts[names[-1]], 0
    move = script[played] if played < len(script) else "Nothing more."
    return move(request) if callable(move) else move


def _messages(move, request):
    id = uuid.uuid4().hex
    if isinstance(move, str):
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": move}
    else:
        block = {"type": "tool_use", "id": f"toolu_{id}", "name": move[0], "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(move[1])}
    message = {"id": f"msg_{id}", "type": "message", "role": "assistant", "model": request["model"], "content": []}
    stop = "end_turn" if isinstance(move, str) else "tool_use"
    return [
        {"type": "message_start", "message": message | {"usage": {"input_tokens": 100, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]


def _responses(move, request):
    id = uuid.uuid4().hex
    if isinstance(move, str):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": move}]}
    else:
        namespace, _, name = move[0].rpartition(".")
        item = {"type": "function_call", "call_id": f"call_{id}", "name": name, "arguments": json.dumps(move[1])}
        item |= {"namespace": namespace} if namespace else {}
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    return [
        {"type": "response.created", "response": {"id": id}},
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": id, "usage": usage}},
    ]


@contextmanager
def model_server(scripts):
    """Gives its URL, and the list of the requests that it has had."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            requests.append(request)
            move = _move(scripts, request)
            if isinstance(move, int):
                error = {"type": "error", "error": {"type": "invalid_request_error", "message": "scripted failure"}}
                self._answer(move, "application/json", json.dumps(error))
            else:
                events = (_responses if "input" in request else _messages)(move, request)
                body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
                self._answer(200, "text/event-stream", body)

        def _answer(self, status, kind, body):
            self.send_response(status)
            self.send_header("content-type", kind)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()
