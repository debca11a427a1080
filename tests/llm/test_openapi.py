import json
from urllib.parse import parse_qsl

import pytest

from relay_actors import InvalidSchema
from relay_actors.llm import openapi_tools
from tests.llm.support import DATA, Response, needs_data, use

JSON = {"content-type": "application/json"}


@needs_data
async def test_petstore_over_http(server):
    tools = openapi_tools(DATA / "openapi/petstore.yaml", base_url=server.url + "/v3/", headers={"API_KEY": "made-up"})
    server.responses += [
        Response(b'{"id": 7}', headers=JSON),
        Response(b"[]", headers=JSON),
        Response(b"gone", 404, {}),
    ]
    pet = {"name": "Rex", "photoUrls": [], "category": {"id": 1}}

    added, _, _ = await use(tools, "addPet", {"body": {**pet, "category": '{"id": "1"}'}})
    await use(tools, "findPetsByTags", {"tags": ["a b", "c"]})
    missing, spec, _ = await use(tools, "deletePet", {"petId": 7})
    invalid, _, _ = await use(tools, "findPetsByStatus", {"status": "lost"})

    assert len(tools) == 19
    assert [line for line, _ in server.heads] == [
        "POST /v3/pet",
        "GET /v3/pet/findByTags?tags=a%20b&tags=c",
        "DELETE /v3/pet/7",
    ]
    assert (server.requests[0], added.value, missing.error) == (pet, {"id": 7}, "HTTP 404: gone")
    assert (server.heads[2][1]["api_key"], list(spec.parameters["properties"])) == ("made-up", ["petId"])
    assert "must be one of" in invalid.error


async def echo(request):
    return [request.method, request.url, request.headers, request.body and request.body.decode()]


@needs_data
async def test_resend_with_a_sender_of_your_own():
    tools = openapi_tools(DATA / "openapi/resend.yaml", base_url="", send=echo)
    email = {"from": "a@example.com", "to": ["b@example.com"], "subject": "Hi"}
    name = next(tool.name for tool in tools if tool.description.startswith("Send an email"))
    result, spec, _ = await use(tools, name, {"body": email, "Idempotency-Key": "k"})
    assert len({tool.name for tool in tools}) == 104
    assert result.value == [
        "POST",
        "/emails",
        {"Idempotency-Key": "k", "Content-Type": "application/json"},
        json.dumps(email),
    ]
    assert len(spec.parameters["$defs"]) < 10


def api(operation, **components):
    path = {"parameters": [{"name": "id", "in": "path", "schema": {"type": "string"}}], "post": operation}
    document = {"openapi": "3.0.3", "paths": {"/things/{id}": path}, "components": components}
    return openapi_tools(document, base_url="", send=echo)


@pytest.mark.parametrize(
    ("style", "value", "query"),
    [
        ({"explode": False}, [1, True, "a,b"], "q=1,true,a%2Cb"),
        ({"explode": False}, {"a": 1, "b": 2}, "q=a,1,b,2"),
        ({"style": "spaceDelimited"}, {"a": 1}, "q=a%201"),
        ({"style": "pipeDelimited", "explode": True}, ["a", "b"], "q=a&q=b"),
        ({"style": "deepObject"}, {"a": [{"b": 1}]}, "q%5Ba%5D%5B0%5D%5Bb%5D=1"),
        ({"allowReserved": True}, "a/b%3A &x=1#", "q=a/b%3A%20%26x%3D1%23"),
        ({"content": {"text/plain": {}}}, "hi", "q=hi"),
        ({"content": {"application/json": {}}}, "hi", "q=%22hi%22"),
        ({}, "", "q="),
        ({}, 0, "q=0"),
        ({}, "50%25 é", "q=50%2525%20%C3%A9"),
        ({"style": "pipeDelimited"}, ["a", "b"], "q=a%7Cb"),
        ({"style": "deepObject"}, {"a": 1}, "q%5Ba%5D=1"),
        ({}, {"a": 1}, "a=1"),
    ],
)
async def test_query_styles(style, value, query):
    result, _, _ = await use(
        api({"parameters": [{"name": "q", "in": "query", **style}]}), "post_things_id", {"id": "1", "q": value}
    )
    assert result.value[1] == f"/things/1?{query}"


async def sent(parameters, arguments, **options):
    document = {"openapi": "3.0.4", "paths": {"/a/{x}": {"get": {"operationId": "get", "parameters": parameters}}}}
    result, _, _ = await use(openapi_tools(document, base_url="", send=echo, **options), "get", arguments)
    return result.error or result.value


@pytest.mark.parametrize(
    ("style", "explode", "written"),
    [
        ("simple", False, ["a%2Cb", "a,b", "R,1,G,2"]),
        ("simple", True, ["a%2Cb", "a,b", "R=1,G=2"]),
        ("label", False, [".a%2Cb", ".a,b", ".R,1,G,2"]),
        ("label", True, [".a%2Cb", ".a.b", ".R=1.G=2"]),
        ("matrix", False, [";x=a%2Cb", ";x=a,b", ";x=R,1,G,2"]),
        ("matrix", True, [";x=a%2Cb", ";x=a;x=b", ";R=1;G=2"]),
    ],
)
async def test_path_styles(style, explode, written):
    parameters = [{"name": "x", "in": "path", "style": style, "explode": explode}]
    urls = [(await sent(parameters, {"x": value}))[1] for value in ("a,b", ["a", "b"], {"R": 1, "G": 2})]
    assert urls == [f"/a/{each}" for each in written]


async def test_a_label_cannot_climb_out_of_its_path():
    assert await sent([{"name": "x", "in": "path", "style": "label"}], {"x": "."}) == "x cannot be '.'"


async def test_headers_and_cookies_join_the_fixed_ones_and_never_replace_them():
    parameters = [
        *({"name": name, "in": "cookie"} for name in ("session", "prefs")),
        *({"name": name, "in": "header", "required": True, "explode": True} for name in ("Authorization", "X-Range")),
    ]
    fixed = {"headers": {"cookie": "session=1"}}
    request = await sent(parameters, {"prefs": {"lang": "en; a=b"}, "X-Range": {"from": "a b"}}, **fixed)
    assert request[2] == {"X-Range": "from=a b", "cookie": "session=1; lang=en%3B%20a%3Db"}
    assert "ERROR" in await sent(parameters, {"session": "2", "X-Range": "a"}, **fixed)
    assert "cannot have a member session" in await sent(parameters, {"prefs": {"session": 2}, "X-Range": "a"}, **fixed)


async def test_an_exploded_object_cannot_set_another_parameter():
    parameters = [{"name": "filter", "in": "query"}, {"name": "page[size]", "in": "query", "schema": {"maximum": 9}}]
    assert (await sent(parameters, {"filter": {"a": 1}, "page[size]": 2}))[1].endswith("?a=1&page%5Bsize%5D=2")
    assert "cannot have a member page[size]" in await sent(parameters, {"filter": {"page[size]": 99}})


@pytest.mark.parametrize(
    ("encoding", "value", "fields"),
    [
        ({}, {"usd": 9}, [("more", '{"usd": 9}')]),
        ({}, [{"usd": 9}, "a"], [("more", '{"usd": 9}'), ("more", "a")]),
        ({"style": "deepObject"}, {"usd": 9}, [("more[usd]", "9")]),
        ({"explode": False}, ["a", "b"], [("more", "a,b")]),
        ({"contentType": "application/json"}, ["a"], [("more", '["a"]')]),
    ],
)
async def test_a_forms_field_keeps_its_name(encoding, value, fields):
    tools = api({"requestBody": {"content": {"application/x-www-form-urlencoded": {"encoding": {"more": encoding}}}}})
    result, _, _ = await use(tools, "post_things_id", {"id": "1", "body": {"usd": 5, "more": value}})
    assert parse_qsl(result.value[3]) == [("usd", "5"), *fields]


async def test_an_object_in_a_multipart_body_is_marked_as_json():
    tools = api({"requestBody": {"content": {"multipart/form-data": {}}}})
    result, _, _ = await use(tools, "post_things_id", {"id": "1", "body": {"to": {"a": 1}}})
    assert 'Content-Type: application/json\r\n\r\n{"a": 1}' in result.value[3]


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


SIZED = {"properties": {"size": {"type": "integer"}}}
COMPONENTS = {
    "Id": {"type": "string", "readOnly": True},
    "Stored": {"properties": {"id": ref("Id")}},
    "NeedsId": {"required": ["id"], **SIZED},
    "Number": {"$anchor": "number", "type": "integer"},
    "Named": {"$id": "https://example.com/named", "$ref": "#/$defs/sized", "$defs": {"sized": SIZED}},
}


@pytest.mark.parametrize(
    "schema",
    [
        {"allOf": [ref("Stored"), SIZED], "required": ["id"]},
        {"allOf": [ref("NeedsId"), ref("Stored")]},
        {"unevaluatedProperties": ref("Number")},
        {"properties": {"size": {"$ref": "#number"}}},
        {"$id": "urn:a", "$ref": "#/$defs/b", "$defs": {"b": {"properties": {"size": ref("Number")}}}},
        {"$ref": "https://example.com/named"},
        ref("Named"),
        {"$schema": "https://spec.openapis.org/oas/3.1/dialect/base", **SIZED},
    ],
)
async def test_valid_schemas_take_a_right_body_and_refuse_a_wrong_one(schema):
    tools = api({"requestBody": {"content": {"application/json": {"schema": schema}}}}, schemas=COMPONENTS)
    results = [(await use(tools, "post_things_id", {"id": "1", "body": {"size": size}}))[0] for size in (1, [])]
    assert [result.success for result in results] == [True, False]


async def test_a_path_argument_stays_in_its_segment():
    escaped, _, _ = await use(api({}), "post_things_id", {"id": "../x?y"})
    refused, _, _ = await use(api({}), "post_things_id", {"id": ".."})
    assert (escaped.value[1], refused.error) == ("/things/..%2Fx%3Fy", "id cannot be '..'")


@pytest.mark.parametrize(
    ("media_type", "written"),
    [("application/x-www-form-urlencoded", "a=b%20c"), ("multipart/form-data", 'name="a"\r\n\r\nb c')],
)
async def test_form_bodies(media_type, written):
    result, _, _ = await use(
        api({"requestBody": {"content": {media_type: {}}}}), "post_things_id", {"id": "1", "body": {"a": "b c"}}
    )
    assert result.value[2]["Content-Type"].startswith(media_type)
    assert written in result.value[3]


async def test_openapi_30_schemas_become_json_schema():
    node = {
        "type": "object",
        "nullable": True,
        "required": ["id", "size"],
        "properties": {
            "id": {"type": "string", "readOnly": True},
            "size": {"type": "number", "minimum": 0, "exclusiveMinimum": True},
            "next": {"$ref": "#/components/schemas/Node"},
        },
    }
    body = {"content": {"application/json": {"schema": {"$ref": "#/components/schemas/Node"}}}}
    tools = api({"requestBody": body}, schemas={"Node": node})
    good, _, _ = await use(tools, "post_things_id", {"id": "1", "body": {"size": 1, "next": {"size": 2, "next": None}}})
    bad, _, _ = await use(tools, "post_things_id", {"id": "1", "body": {"size": 0}})
    assert (good.success, bad.success) == (True, False)


def test_what_cannot_be_read_is_refused():
    with pytest.raises(ValueError, match="is not fetched"):
        api({"requestBody": {"$ref": "other.yaml#/Body"}})
    with pytest.raises(ValueError, match="#/components/Absent is not in the document"):
        api({"requestBody": {"$ref": "#/components/Absent"}})
    with pytest.raises(ValueError, match="not an OpenAPI 3 document"):
        openapi_tools({"swagger": "2.0"}, base_url="")
    with pytest.raises(InvalidSchema, match=r"POST /things/\{id\}: .*required"):
        api({"parameters": [{"name": "q", "in": "query", "schema": {"required": True}}]})


def test_yaml_has_only_the_types_of_json(tmp_path):
    (tmp_path / "api.yaml").write_text("""
        openapi: 3.1.0
        paths:
          x-note: get this reviewed
          /a:
            get:
              parameters:
              - {name: on, in: query, schema: {enum: [NO, 12:30, 2024-01-01T00:00:00Z, 010, 7, 1e3, true, null]}}
    """)
    [tool] = openapi_tools(tmp_path / "api.yaml", base_url="")
    choices = ["NO", "12:30", "2024-01-01T00:00:00Z", "010", 7, 1000.0, True, None]
    assert tool.input.json_schema["properties"] == {"on": {"enum": choices}}


def test_operations_whose_names_would_clash_are_told_apart():
    paths = {"/a" * 40 + end: {"get": {}} for end in "xy"} | {
        path: {"get": {"operationId": "list"}} for path in ("/b", "/c", "/d")
    }
    names = {tool.name for tool in openapi_tools({"openapi": "3.1.0", "paths": paths}, base_url="")}
    assert (len(names), max(map(len, names))) == (5, 64)


async def test_a_body_of_any_media_type_goes_as_json_and_a_parameters_content_is_checked():
    content = {"application/json": {"schema": {"type": "integer"}}}
    operation = {
        "requestBody": {"content": {"*/*": {}}},
        "parameters": [{"name": "q", "in": "query", "content": content}],
    }
    result, _, _ = await use(api(operation), "post_things_id", {"id": "1", "q": "2", "body": {"a": 1}})
    assert result.value[1:] == ["/things/1?q=2", {"Content-Type": "application/json"}, '{"a": 1}']


async def test_a_success_that_is_not_one_json_value_is_given_as_text(server):
    operation = {"requestBody": {"content": {}}}
    tools = openapi_tools({"openapi": "3.1.0", "paths": {"/a": {"post": operation}}}, base_url=server.url)
    server.responses.append(Response(b"1\n2\n", headers={"content-type": "application/x-ndjson"}))
    result, _, _ = await use(tools, "post_a", {})
    assert result.value == "1\n2\n"


async def test_a_list_in_a_multipart_body_is_a_repeated_field():
    tools = api({"requestBody": {"content": {"multipart/form-data": {}}}})
    result, _, _ = await use(tools, "post_things_id", {"id": "1", "body": {"to": ["a", "b"]}})
    assert result.value[3].count('name="to"') == 2
