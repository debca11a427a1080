"""The routes of channels."""


async def test_a_caller_searches_and_reacts_in_its_own_name(relay, http):
    id = await relay.send("#a/b", "Ship it?")
    await relay.send("#a/b", "other")
    messages = "/api/channels/a%2Fb/messages"

    async def reactions():
        return [each["reactions"] for each in (await http.get(messages, params={"query": "ship"})).json()["items"]]

    assert (await http.put(f"{messages}/{id}/reactions/👍")).json() == {"reacted": True}
    assert await reactions() == [{"👍": ["ada"]}]
    assert (await http.delete(f"{messages}/{id}/reactions/👍")).json() == {"reacted": False}
    assert await reactions() == [{}]
    assert (await http.put(f"{messages}/none/reactions/👍")).status_code == 404
