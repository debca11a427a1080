"""Tokens, hooks, and the checks before any route."""

import re

import pytest
from starlette.applications import Starlette
from starlette.routing import Mount

from relay_actors import Agent
from relay_actors.server import Access, create_app
from tests.server.support import TOKENS, bearer, error_of


async def operations(http):
    paths = (await http.get("/api/openapi.json")).json()["paths"]
    return [(method.upper(), re.sub(r"{\w+}", "x", path)) for path, methods in paths.items() for method in methods]


async def test_every_route_refuses_a_missing_or_wrong_token_before_it_reads_the_body(http):
    routes = await operations(http)
    assert {("POST", "/ag-ui/x"), ("GET", "/api/events"), ("DELETE", "/api/dead-letters/x")} <= set(routes)
    del http.headers["Authorization"]
    for headers in ({}, bearer("wrong"), bearer("ada-toke"), {"Authorization": "Basic ada-token"}):
        for method, path in routes:
            response = await http.request(
                method, path, headers=headers | {"Content-Type": "application/json"}, content="{"
            )
            assert error_of(response) == (401, "unauthorized"), (method, path)
            assert response.headers["WWW-Authenticate"] == "Bearer"


async def test_a_read_only_token_reads_and_changes_nothing(http, namespace):
    http.headers.update(bearer("viewer-token"))
    assert (await http.get("/api/session")).json() == {"name": "viewer", "read_only": True, "namespace": namespace}
    changing = [(method, path) for method, path in await operations(http) if method != "GET"]
    assert {error_of(await http.request(method, path, json={})) for method, path in changing} == {(403, "read_only")}


async def test_available_to_and_policies_see_the_tokens_name(app, serve, http):
    @app.action("private", available_to=["ada"])
    async def private(ctx) -> str:
        return ctx.caller.name

    app.register_action("guarded", lambda ctx: "in", policy=lambda ctx, input: ctx.caller.name == "bob")
    await serve()
    bob = bearer("bob-token")
    assert (await http.post("/api/actions/private", json={})).json()["output"] == "ada"
    assert error_of(await http.post("/api/actions/private", json={}, headers=bob)) == (403, "action_denied")
    assert error_of(await http.post("/api/actions/guarded", json={})) == (403, "action_denied")
    assert (await http.post("/api/actions/guarded", json={}, headers=bob)).json()["output"] == "in"
    assert [each["name"] for each in (await http.get("/api/actions", headers=bob)).json()["items"]] == ["guarded"]


async def test_a_hook_can_authenticate_instead_of_tokens(gateway):
    async def authenticate(request):
        return Access("eve") if request.cookies.get("session") == "good" else None

    http = await gateway(tokens=None, authenticate=authenticate)
    assert (await http.get("/api/session", headers={"Cookie": "session=good"})).json()["name"] == "eve"
    assert error_of(await http.get("/api/session", headers={"Cookie": "session=bad"})) == (401, "unauthorized")


async def test_a_hook_that_gives_something_else_lets_nobody_in(gateway):
    http = await gateway(tokens=None, authenticate=lambda request: "denied")
    assert (await http.get("/api/session")).status_code == 500


async def test_with_no_token_one_is_made_and_printed(gateway, capsys):
    http = await gateway(tokens=None)
    assert (await http.get("/api/session")).status_code == 401
    assert (await http.get("/api/session", headers=bearer(capsys.readouterr().err.split()[-1]))).status_code == 200


@pytest.mark.parametrize(
    "options",
    [{"tokens": ""}, {"tokens": {"t": ""}}, {"allowed_origins": ["*"]}, {"allowed_hosts": "a"}, {"heartbeat": 0}],
)
async def test_bad_options_are_refused_at_once(relay, options):
    with pytest.raises((ValueError, TypeError), match=r"must|such as"):
        create_app(relay, **{"tokens": "t"} | options)


async def test_only_known_hosts_are_answered(gateway):
    default, named = await gateway(), await gateway(allowed_hosts=["relay.example"])
    for host in ("localhost", "LOCALHOST:80", "[::1]:8000"):
        assert (await default.get("/api/session", headers={"Host": host})).status_code == 200
    for host in ("relay.example", "localhost.example:80"):
        assert error_of(await default.get("/", headers={"Host": host})) == (403, "host_not_allowed")
    assert (await named.get("/api/session", headers={"Host": "relay.example:443"})).status_code == 200


async def test_only_its_own_pages_and_those_of_allowed_origins_may_use_it(gateway):
    http = await gateway(allowed_origins=["https://ui.example"])
    assert (await http.get("/api/session", headers={"Origin": str(http.base_url)})).status_code == 200
    for origin in ("https://other.example", "null", "http://127.0.0.1:1"):
        assert error_of(await http.get("/api/session", headers={"Origin": origin})) == (403, "origin_not_allowed")
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    preflight = await http.options("/ag-ui/chat", headers={"Origin": "https://ui.example", **asking})
    assert (preflight.status_code, preflight.headers["Access-Control-Allow-Origin"]) == (200, "https://ui.example")


async def test_a_body_over_the_limit_is_refused_whether_or_not_it_declares_its_length(gateway):
    async def chunks():
        for _ in range(10):
            yield b" " * 100

    http = await gateway(max_body_bytes=500)
    for content in (b" " * 1000, chunks()):
        assert error_of(await http.post("/api/agents", content=content)) == (413, "limit_exceeded")


async def test_pages_may_load_nothing_from_elsewhere(http):
    del http.headers["Authorization"]
    policy = (await http.get("/")).headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy
    assert {source for rule in policy.split(";") for source in rule.split()[1:]} == {"'none'", "'self'", "data:"}


async def test_it_can_be_mounted_under_a_prefix(relay, host):

    await relay.spawn(Agent("waiter"), name="a/b")
    http = await host(Starlette(routes=[Mount("/relay", create_app(relay, tokens=TOKENS))]))
    assert (await http.get("/relay/api/agents/a%2Fb")).json()["status"]["name"] == "a/b"
    assert error_of(await http.get("/relay/api/agents", headers=bearer("wrong"))) == (401, "unauthorized")
    assert (await http.get("/relay/api/openapi.json")).json()["servers"] == [{"url": "/relay"}]
