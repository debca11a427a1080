"""The routes of schedules."""


async def test_a_schedule_is_put_paused_and_removed_and_calls_in_its_authors_name(app, relay, serve, http):
    @app.action("who")
    async def who(ctx, number: int) -> str:
        return f"{ctx.caller.name} {number}"

    await serve()
    start, body = await relay.cursor(), {"when": "* * * * * *", "target": "who", "input": 7}
    assert (await http.put("/api/schedules/a%2Fb", json=body | {"input": "x"})).status_code == 422
    assert (await http.put("/api/schedules/a%2Fb", json=body | {"when": "daily"})).status_code == 400
    assert (await http.put("/api/schedules/a%2Fb", json=body)).json() == {"name": "a/b"}
    assert (await relay.once(who.completed(), 60, start)).output == "ada 7"

    await http.patch("/api/schedules/a%2Fb", json={"paused": True})
    [listed] = (await http.get("/api/schedules")).json()["items"]
    assert (listed["name"], listed["input"], listed["paused"]) == ("a/b", 7, True)
    assert (await http.delete("/api/schedules/a%2Fb")).json() == {"removed": True}
    assert (await http.patch("/api/schedules/a%2Fb", json={"paused": False})).status_code == 404
