from pydantic import BaseModel, Field

from relay_actors.llm import Conversation
from tests.docs.pages._model import TEXT, model_server
from tests.llm.support import Script, calls, say


class Scored(BaseModel):
    company: str
    score: int = Field(le=100)


async def report(title: str, scores: list[Scored]) -> None: ...


async def walk(page):
    async with model_server():
        assert await page.run("chat.structured") == TEXT
    assert page["score"].score == 80

    wrong = {"scores": [{"company": "A", "score": 1}, {"company": "B", "score": 140}]}
    model = Script(calls("report", wrong), calls("report", {"title": "", "scores": []}), say("Done"))
    await Conversation(model, tools=[report], on_unhandled="execute").conversate("Report").join()
    await page.shows(
        "// ERROR", str(model.requests[1].messages[-1].content[0].error).split("```")[1].removeprefix("json")
    )
