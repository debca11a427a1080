from relay_actors.llm import Conversation
from tests.docs.pages._model import model_server
from tests.llm.support import anthropic_stream, openai_stream


async def reply_of(adapter):
    return (await Conversation(adapter).conversate("Hello").join()).text


async def walk(page):
    async with model_server() as server:
        server.responses = [openai_stream("One"), anthropic_stream("Two")]
        page.replace("http://localhost:8080", server.url)
        await page.run("class Echo")
        assert [await reply_of(each) for each in (page["local"], page["claude"], page["Echo"]())] == [
            "One",
            "Two",
            "Hello",
        ]
    assert server.requests[0]["max_completion_tokens"] == 4096
    assert server.requests[1]["max_tokens"] == 16_000
