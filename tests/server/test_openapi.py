"""The OpenAPI document, and requests that schemathesis makes from it."""

import asyncio
import json
import re
import sys

import pytest

from relay_actors.server import create_app
from tests.server.support import TOKENS


def impatient(app):
    """Streams and waits last as long as they are asked to, so this tells each that its caller has gone."""

    async def serve(scope, receive, send):
        more, unfinished = True, False

        async def hang_up():
            nonlocal more
            if more:
                message = await receive()
                more = message.get("more_body", False)
                return message
            await asyncio.sleep(0.03)
            return {"type": "http.disconnect"}

        async def send_noting_the_end(message):
            nonlocal unfinished
            unfinished = message.get("more_body", False)
            await send(message)

        await app(scope, hang_up, send_noting_the_end)
        if unfinished:
            await send({"type": "http.response.body"})

    return serve


async def test_every_reference_in_the_document_resolves(http):
    document = (await http.get("/api/openapi.json")).json()
    referred = set(re.findall(r'"\$ref": "#/components/schemas/([^"]+)"', json.dumps(document)))
    assert {"Status", "ErrorBody", "RunAgentInput"} <= referred <= document["components"]["schemas"].keys()


@pytest.mark.slow
async def test_schemathesis_finds_no_server_error_and_no_answer_that_breaks_the_document(
    app, relay, serve, host, tmp_path, caplog
):
    @app.agent("echo")
    async def echo(ctx, input) -> None:
        while True:
            await ctx.reply(await ctx.receive(), input)

    app.register_action("echo", lambda ctx, input: input)
    await serve()
    await relay.spawn(echo, name="echo")
    http = await host(impatient(create_app(relay, tokens=TOKENS)))
    # Left to chance, nearly every name would be unknown, and the request would end there.
    known = "".join(f'"{parameter}" = "echo"\n' for parameter in ("path.name", "path.kind", "body.kind"))
    (tmp_path / "schemathesis.toml").write_text(f"[parameters]\n{known}")
    options = {
        "--checks": "not_a_server_error,response_schema_conformance,content_type_conformance",
        "--header": "Authorization: Bearer ada-token",
        "--phases": "fuzzing",
        "--max-examples": "5",
    }
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "schemathesis.cli", "run", f"{http.base_url}/api/openapi.json"),
        *(word for option in options.items() for word in option),
        "--generation-deterministic",
        cwd=tmp_path,
        stdout=asyncio.subprocess.PIPE,
    )
    try:
        report = (await process.communicate())[0].decode()
    finally:
        if process.returncode is None:
            process.kill()
    print(report)
    assert process.returncode == 0
    assert "Exception in ASGI application" not in caplog.text
